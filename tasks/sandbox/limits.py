"""How much a sandbox may use, and the watch that stops one that uses more."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

from prefect_pulse.tasks.sandbox.leftovers import entries

MEMORY_BYTES = 2_000_000_000
PROCESSES = 256
CONNECTIONS = 256
THREADS = 4096
OUTPUT_BYTES = 20_000_000
WRITTEN_BYTES = 1_000_000_000
TEMPORARY_BYTES = 500_000_000
LOOK_SECONDS = 0.1
_LEAST_FILE_BYTES = 4096
"""What even an empty file counts for, so that their number is limited too."""


class Exceeded(Exception):
    def __init__(self, limit: str) -> None:
        super().__init__(f"was stopped at the sandbox's limit of {limit}")


class Watch:
    def __init__(self, copy: Path, first_process: Callable[[], int | None]) -> None:
        self._copy, self._first_process = copy, first_process
        self._copied, self._output = self._bytes_in_copy(), 0
        self._look_at = self._weigh_at = time.monotonic() + LOOK_SECONDS

    def check(self, output: bytes) -> None:
        self._output += len(output)
        if self._output > OUTPUT_BYTES:
            raise Exceeded(f"{size(OUTPUT_BYTES)} of output")
        if time.monotonic() >= self._look_at:
            self._check_processes()
            self._look_at = time.monotonic() + LOOK_SECONDS
        if (began := time.monotonic()) >= self._weigh_at:
            self.check_files()
            # A large copy is weighed less often, so that watching takes a tenth of the time at most.
            self._weigh_at = began + max(LOOK_SECONDS, 10 * (time.monotonic() - began))

    def check_files(self) -> None:
        if self._bytes_in_copy() - self._copied > WRITTEN_BYTES:
            raise Exceeded(f"{size(WRITTEN_BYTES)} of files written")

    def _check_processes(self) -> None:
        processes = []
        with suppress(psutil.Error):
            processes = psutil.Process(first).children(recursive=True) if (first := self._first_process()) else []
        if len(processes) > PROCESSES:
            raise Exceeded(f"{PROCESSES} processes")
        # The first sum is quick, but counts what forked workers share once for each.
        if _memory(processes, exactly=False) > MEMORY_BYTES and _memory(processes, exactly=True) > MEMORY_BYTES:
            raise Exceeded(f"{size(MEMORY_BYTES)} of memory")

    def _bytes_in_copy(self) -> int:
        total = 0
        for entry in entries(self._copy):
            with suppress(OSError):
                total += max(entry.stat(follow_symlinks=False).st_size, _LEAST_FILE_BYTES)
        return total


def size(number: int) -> str:
    return f"{number / 1e9:g} GB" if number >= 1e9 else f"{number / 1e6:g} MB"


def _memory(processes: list[psutil.Process], exactly: bool) -> int:
    total = 0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            try:
                total += process.memory_full_info().pss if exactly else process.memory_info().rss
            except psutil.AccessDenied:
                total += process.memory_info().rss
    return total
