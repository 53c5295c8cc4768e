"""For tests that need a real sandbox."""

import shlex
from dataclasses import dataclass
from pathlib import Path

import pytest

from prefect_pulse.tasks.sandbox.isolation import Sandbox, why_unavailable
from prefect_pulse.tasks.sandbox.mounts import Mounts

needs_sandbox = pytest.mark.skipif(why_unavailable() is not None, reason=f"No sandbox: {why_unavailable()}")


@dataclass
class Ran:
    trouble: str | None
    output: str

    @property
    def lines(self):
        return self.output.splitlines()


def sandbox_in(folder, origin=None):
    """An empty folder, and an empty copy that stands for it."""
    sandbox = Sandbox(folder / "copy", origin or folder / "origin")
    for path in (sandbox.copy, sandbox.origin):
        path.mkdir(parents=True, exist_ok=True)
    return sandbox


def run(sandbox, command, *, hosts=(), variables=(), seconds=60):
    pieces = []
    trouble = Sandbox(sandbox.copy, sandbox.origin, hosts).run(command, dict(variables), seconds, pieces.append)
    return Ran(trouble, b"".join(pieces).decode())


def lack_libseccomp(monkeypatch):
    found = [it for place in ("lib*", "lib/*") for it in Path("/usr").glob(f"{place}/libseccomp.so.2")]
    monkeypatch.setattr(Mounts, "token_files", lambda _: [it.resolve() for it in found])  # These are shown empty.


def python(code, interpreter="python3"):
    return shlex.join([str(interpreter), "-c", code])


def write(file, text, mode=0o644):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    file.chmod(mode)
    return file
