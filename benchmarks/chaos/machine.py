"""The machine under test: its small disks, and `pulse serve` with everything that it starts."""

import os
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import httpx
import psutil

from benchmarks.timing import BIN
from prefect_pulse.deployments import embedded
from prefect_pulse.ledger import leases, serving
from prefect_pulse.ledger.database import engine

PATIENCE_SECONDS = 240
"""A flow run that dies before its first line is given up after two minutes."""

T = TypeVar("T")


class Broken(Exception):
    """A guarantee did not hold."""


def until(what: str, condition: Callable[[], T], every: float = 0.1) -> T:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise Broken(f"It waited in vain for {what}.")
        time.sleep(every)
    return value


class Machine:
    def __init__(self, root: Path, log: Path) -> None:
        if psutil.Process().ppid() != 1:
            raise SystemExit("Start it as: python -m benchmarks.chaos")
        home, self._log = root / "home", log.open("a")
        self.disks = {"ledger": home, "journal": home / "journal", "backups": home / "backups", "folder": root / "work"}
        for place, size in {**dict.fromkeys(self.disks.values(), "64m"), home / "prefect": "1g"}.items():
            place.mkdir()
            subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size},mode=700", "chaos", place], check=True)

    def start_service(self) -> None:
        """As systemd would, after a kill too."""
        self.service = self.command("serve", "--port", "0")
        until("pulse serve to start", lambda: self.service.poll() is not None or serving.page_url())

    def command(self, *words: str) -> subprocess.Popen[bytes]:
        return subprocess.Popen([BIN / "pulse", *words], stdin=subprocess.DEVNULL, stdout=self._log, stderr=self._log)

    def note(self, text: str) -> None:
        print(f"==== {text}", file=self._log, flush=True)

    def server(self) -> list[psutil.Process]:
        return holder_of(embedded.SERVER_LEASE)

    def runners(self) -> list[psutil.Process]:
        """The flows, their steps, and the processes that stand ready for the next flows."""
        return [it for it in psutil.Process(self.service.pid).children(recursive=True) if it not in self.server()]

    def server_is_up(self) -> bool:
        with suppress(httpx.TransportError):
            lease = leases.live(embedded.SERVER_LEASE)
            return bool(lease and httpx.get(f"{lease.detail}/health", trust_env=False).is_success)
        return False

    @contextmanager
    def filled(self, disk: str, pages_left: int) -> Iterator[None]:
        if disk == "ledger":  # Otherwise SQLite has room to spare, in the part of its log that it can write over.
            with engine().connect() as connection:
                connection.connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        ballast = self.disks[disk] / "ballast"
        with ballast.open("wb") as file:
            while (room := os.statvfs(ballast)).f_bavail > pages_left:
                with suppress(OSError):  # Something else took some of the room meanwhile.
                    os.posix_fallocate(
                        file.fileno(), ballast.stat().st_size, (room.f_bavail - pages_left) * room.f_bsize
                    )
        try:
            yield
        finally:
            ballast.unlink()


def holder_of(lease_name: str) -> list[psutil.Process]:
    with suppress(psutil.NoSuchProcess):
        return [psutil.Process(lease.pid)] if (lease := leases.live(lease_name)) else []
    return []


def kill(processes: Iterable[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
