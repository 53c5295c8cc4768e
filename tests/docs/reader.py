"""Someone who types the manual's commands into a shell, in a new home with nothing set."""

import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

from tests.docs.pages import ROOT, blocks
from tests.waiting import eventually

OWN_ADDRESS = "http://127.0.0.1:$(cat ~/.pulse/prefect/port)"


class Reader:
    def __init__(self, home):
        self.home, self._clone = home, home / "pulse"
        shutil.copytree(ROOT / "examples", self._clone / "examples")
        self.addresses = {OWN_ADDRESS: OWN_ADDRESS}
        """The one thing that is not typed as written: each address gives way to a server of the test's own."""
        self.variables = {
            "HOME": str(home),
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            "LANG": "C.UTF-8",
            "PYTHONUNBUFFERED": "1",
            "DO_NOT_TRACK": "1",
            # uv takes this folder for the clone, and this environment for the one that it would install.
            "UV_PROJECT": str(ROOT),
            "UV_PROJECT_ENVIRONMENT": sys.prefix,
            "UV_NO_SYNC": "1",
            "UV_OFFLINE": "1",
        }
        self._running = []

    def follow(self, page):
        """Starts in the clone, and gives all that the commands printed. Variables last from one page to the next."""
        self.variables["PWD"] = str(self._clone)
        return "".join(self._type(block) for block in blocks(page) if block.is_run)

    def press_ctrl_c(self):
        process = self._running.pop()
        os.killpg(process.pid, signal.SIGINT)
        process.wait(60)

    def leave(self):
        """The embedded server is no child of ours, but every process that the commands started has this home."""
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("HOME") == str(self.home):
                    process.kill()
        for process in self._running:
            process.wait()

    def _type(self, block):
        log, kept = self.home / f".{block.place.replace('/', '-')}.log", self.home / ".variables"
        # With -a, a block's variables and functions are exported, so env gives the next block all of them.
        script = f"{self._with_our_addresses(block.text)}\nenv -0 > {kept}"
        with log.open("w") as output:
            process = subprocess.Popen(
                ["bash", "-ae", "-o", "pipefail", "-c", script],
                cwd=self.variables["PWD"],
                env=self.variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        if block.ready_at:
            self._running.append(process)
            eventually(lambda: self._is_ready(block.ready_at, log) or process.poll() is not None)
            assert process.poll() is None, f"{block.place}\n{log.read_text()}"
        else:
            assert process.wait(300) == 0, f"{block.place}\n{log.read_text()}"
            self.variables = dict(pair.split("=", 1) for pair in kept.read_text().split("\0") if pair)
        return log.read_text()

    def _is_ready(self, sign, log):
        if "://" not in sign:
            return sign in log.read_text()
        with suppress(httpx.TransportError):
            return httpx.get(self._with_our_addresses(sign)).is_success

    def _with_our_addresses(self, text):
        known = "|".join(map(re.escape, self.addresses))
        assert "://" not in re.sub(known, "", text), f"This names a server that is not the test's own: {text}"
        return re.sub(known, lambda found: self.addresses[found[0]], text)
