"""Running a command so that it cannot outlive its time limit or its flow."""

import os
import re
import select
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from prefect_pulse.tasks import stopping
from prefect_pulse.wording import duration

_INHERITED = re.compile(
    r"HOME|USER|LOGNAME|SHELL|TERM|TMPDIR|TZ|LANG|LANGUAGE|LC_\w+|XDG_\w+|VIRTUAL_ENV|CONDA_PREFIX|PYENV_\w+|JAVA_HOME"
    r"|PYTHON(PATH|UTF8|IOENCODING)|LD_LIBRARY_PATH|SSL_CERT_(FILE|DIR)|\w+_CA_(BUNDLE|CERTS)|(?i:(https?|all|no)_proxy)"
)

# Standard input is a pipe that only Pulse holds. However Pulse dies, the pipe closes and the command is stopped.
_TIED_TO_PULSE = (
    'exec 3<&0 </dev/null; { read _ <&3; "$2" -P "$3"; kill -KILL 0; } >/dev/null 2>&1 & exec /bin/sh -c "$1" 3<&-'
)


def environment(folder: Path, extra: Mapping[str, str]) -> dict[str, str]:
    """What any program needs, and `extra`. The rest of Pulse's environment, with its keys, stays behind."""
    own = [str(path) for name in (".venv", "venv") if (path := folder / name / "bin").is_dir()]
    search = [*own, os.environ.get("PATH", os.defpath), str(Path(sys.executable).parent)]
    inherited = {name: value for name, value in os.environ.items() if _INHERITED.fullmatch(name)}
    return {**inherited, "PATH": os.pathsep.join(search), "PYTHONUNBUFFERED": "1", **extra}


def run_command(
    command: str, folder: Path, variables: Mapping[str, str], seconds: float, feed: Callable[[bytes], None]
) -> str | None:
    """Hands the output to `feed` piece by piece. Returns what went wrong, or None for exit 0."""
    mark, deadline = uuid4().hex, time.monotonic() + seconds
    with subprocess.Popen(
        ["/bin/sh", "-c", _TIED_TO_PULSE, "pulse-step", command, sys.executable, stopping.__file__],
        cwd=folder,
        env={**variables, stopping.MARK: mark},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as process:
        assert process.stdout
        output = process.stdout.fileno()
        try:
            while process.poll() is None and time.monotonic() < deadline:
                if not _relay(output, feed, patience=0.05):
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(0.005)
        finally:
            code = process.poll()
            if code is None:
                stopping.stop_all(process.pid, mark)
            else:
                stopping.stop_group(process.pid)
        drained_by = time.monotonic() + 1  # A daemon that the step started may hold the pipe open.
        while time.monotonic() < drained_by and _relay(output, feed, patience=0):
            pass
    return f"was stopped at its time limit of {duration(seconds)}" if code is None else describe_exit(code)


def describe_exit(code: int) -> str | None:
    if code < 0:
        return f"was killed by signal {-code}"
    return f"exited with code {code}" if code else None


def _relay(output: int, feed: Callable[[bytes], None], patience: float) -> bool:
    waiting = select.poll()
    waiting.register(output)
    piece = os.read(output, 1 << 20) if waiting.poll(patience * 1000) else b""
    feed(piece)
    return bool(piece)
