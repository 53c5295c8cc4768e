"""Finding the programs that a command would run for real, and the installations that they need.

Only the real folder is read for this. What a model wrote in the copy has no say in what is mounted.
"""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from prefect_pulse.tasks.process import environment
from prefect_pulse.tasks.sandbox.scratch import INSTALLED

PARTS = ("bin", "sbin", "lib", "lib32", "lib64", "libexec", "include", "share")
"""What is mounted of an installation. Not etc/ or its loose files, where pip, npm and conda keep tokens."""

_SETTINGS = ("pyvenv.cfg", "ssl/cacert.pem", "conf/security")
"""What a venv, conda and Java need besides."""
_ALWAYS = ("python", "python3", "node")
_LANDMARKS = ("pyvenv.cfg", "conda-meta", "lib/python3*/os.py", "include/node", "lib/ruby", "lib/R", "lib/jvm.cfg")
_WORD = re.compile(r"""["']([~/$][^"'\n]*)["']|([^\s"'`;&|()<>=]+)""")
_WHERE_AM_I = {"python": ("-ISc", "import sys; print(sys.executable)"), "node": ("-p", "process.execPath")}
_MOST_SCRIPT_BYTES = 20_000


@dataclass(frozen=True)
class Programs:
    paths: set[Path]
    """Files and folders to mount, as they are named: any of them may lead through links."""
    variables: dict[str, str]


def programs_for(command: str, origin: Path) -> Programs:
    folders = environment(origin, {})["PATH"].split(os.pathsep)
    search = os.pathsep.join(place for folder in folders for place in _unshimmed(folder, origin))
    words = _words(command, origin)
    found = {word: path for word in (*_ALWAYS, *words) if (path := _executable(word, origin, search))}
    variables = {"PATH": search}
    paths = {origin / name for name in INSTALLED if (origin / name).is_dir()}
    programs = {Path(sys.executable), *found.values(), *(path / "bin/python" for path in paths)}
    programs |= {origin / word / "../python" for word in words if word.endswith("bin/activate")}
    for program in found.values():
        if venv := _managed_environment(program, origin, search):
            programs.add(venv / "bin/python")
            variables |= {"VIRTUAL_ENV": str(venv)} if program.name == "poetry" else {}
    for program in programs:
        paths.update(_needs_of(Path(os.path.normpath(program)), origin, search))
    return Programs(paths | set(Path.home().glob(".local/lib/python3*/site-packages")), variables)


def _unshimmed(folder: str, origin: Path) -> list[str]:
    """The shims of pyenv, asdf and mise choose by files that the sandbox lacks, so they are asked out here."""
    if Path(folder).name != "shims":
        return [folder]
    shims = ((shutil.which(name, path=folder), _WHERE_AM_I[name.rstrip("3")]) for name in ("python3", "node"))
    chosen = (_ask(origin, shim, *question) for shim, question in shims if shim)
    return [str(program.parent) for program in chosen if program and program.parent != Path("/usr/bin")]


def _managed_environment(program: Path, origin: Path, search: str) -> Path | None:
    """The environment that `uv run` or `poetry run` would use."""
    # Poetry is asked outside the sandbox, so it must be the owner's own, and not any file of that name.
    if program.name == "poetry" and program in (
        _executable("poetry", origin, search),
        Path.home() / ".local/bin/poetry",
    ):
        return _ask(origin, str(program), "env", "info", "--path")
    if program.name == "uv":
        return next((venv for folder in (origin, *origin.parents) if (venv := folder / ".venv").is_dir()), None)
    return None


@cache
def _ask(origin: Path, *command: str) -> Path | None:
    try:
        answer = subprocess.run(
            command, cwd=origin, env=environment(origin, {}), stdin=subprocess.DEVNULL, capture_output=True, timeout=20
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    path = Path(os.fsdecode(answer.stdout.strip()))
    return path if answer.returncode == 0 and path.is_absolute() else None


def _words(command: str, origin: Path) -> set[str]:
    """Those of the command, and of the folder's shell scripts that it leads to."""
    words: set[str] = set()
    texts = [command]
    while texts:
        for quoted, bare in _WORD.findall(texts.pop()):
            word = re.sub(r"^(~|\$HOME|\$\{HOME\})(?=/)", lambda _: str(Path.home()), quoted or bare)
            if word not in words and Path(os.path.normpath(origin / word)).is_relative_to(origin):
                text = _head(origin / word).decode(errors="replace")
                texts += [text] if word.endswith(".sh") or re.match(r"#!.*\b(ba|da|z)?sh\b", text) else []
            words.add(word)
    return words


def _executable(word: str, origin: Path, search: str) -> Path | None:
    found = shutil.which(str(origin / word) if "/" in word else word, path=search) if word.isprintable() else None
    return Path(found) if found and Path(found).is_absolute() else None


def _needs_of(program: Path, origin: Path, search: str, depth: int = 0) -> Iterator[Path]:
    """A script of the owner's from outside the folder is left out, since it may hold a password."""
    head = _head(program)
    if not head or depth > 5:
        return
    roots = {root for name in (program, program.resolve()) if (root := _installation_of(name))}
    is_from_pip = program.parent == Path.home() / ".local/bin" and re.search(rb"sys\.exit\([\w.]+\(\)\)\s*\Z", head)
    if roots or is_from_pip or (head.startswith(b"\x7fELF") and not program.resolve().is_relative_to(origin)):
        yield program
    for root in roots:
        yield from _parts_of(root, origin)
    bases = [base for root in roots for base in _base_of(root)]
    line = head.partition(b"\n")[0].decode(errors="replace") if head.startswith(b"#!") else ""
    for word in (*line[2:].split(), *bases):
        if (interpreter := _executable(word, origin, search)) and interpreter != program:
            yield from _needs_of(interpreter, origin, search, depth + 1)


def _installation_of(program: Path) -> Path | None:
    root = program.parent.parent
    is_in_bin = program.parent.name == "bin" and root != Path("/")
    return root if is_in_bin and any(any(root.glob(mark)) for mark in _LANDMARKS) else None


def _parts_of(root: Path, origin: Path) -> list[Path]:
    if root in (Path.home(), Path.home() / ".local"):  # These hold much besides.
        return [*root.glob("lib/*python3*"), *root.glob("lib/node_modules"), *root.glob("pyvenv.cfg")]
    return [root] if origin in root.parents else [root / part for part in (*PARTS, *_SETTINGS)]


def _base_of(venv: Path) -> list[str]:
    """Its python need not be a link to the one that it was made from."""
    homes = re.findall(rb"(?m)^home *= *(.+)$", _head(venv / "pyvenv.cfg"))
    return [f"{os.fsdecode(home).strip()}/python3" for home in homes]


def _head(file: Path) -> bytes:
    try:
        if file.is_file():
            with file.open("rb") as opened:
                return opened.read(_MOST_SCRIPT_BYTES)
    except OSError:
        pass
    return b""
