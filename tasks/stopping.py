"""Killing everything that a command started. It also runs as a script, for when Pulse itself has died."""

import os
import signal
from contextlib import suppress

import psutil

MARK = "PULSE_PROCESS"


def stop_group(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def stop_all(leader: int, mark: str) -> None:
    """A child that has left the group is still a descendant, or else still has the mark in its environment."""
    descendants = []
    with suppress(psutil.Error):
        descendants = psutil.Process(leader).children(recursive=True)
    stop_group(leader)
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.pid != os.getpid() and (process in descendants or process.environ().get(MARK) == mark):
                process.kill()


if __name__ == "__main__":
    group = os.getpgrp()
    os.setsid()  # so as to outlive the group
    stop_all(group, os.environ[MARK])
