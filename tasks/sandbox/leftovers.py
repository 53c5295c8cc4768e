"""Making a copy safe to touch after a command. Pulse goes on to read and write it with the owner's rights."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def entries(folder: Path) -> Iterator[os.DirEntry[str]]:
    """Everything in a folder that may be changing, through no link."""
    waiting = [str(folder)]
    while waiting:
        with suppress(OSError), os.scandir(waiting.pop()) as found:
            for entry in found:
                yield entry
                waiting += [entry.path] if entry.is_dir(follow_symlinks=False) else []


def remove_traps(copy: Path) -> list[Path]:
    """A link could lead a reader out of the copy, a pipe hang it, and a locked folder hide either."""
    copy, traps = copy.resolve(), []
    _unlock(copy, 0o700)
    for entry in entries(copy):
        path = Path(entry.path)
        if entry.is_symlink():
            traps += [] if Path(os.path.realpath(path)).is_relative_to(copy) else [path]
        elif entry.is_dir() or entry.is_file():
            _unlock(path, 0o700 if entry.is_dir() else 0o400)
        else:
            traps.append(path)
    for path in traps:
        with suppress(OSError):
            path.unlink()
    return [path.relative_to(copy) for path in traps]


def _unlock(path: Path, rights: int) -> None:
    with suppress(OSError):
        if (mode := path.stat().st_mode) & rights != rights:
            path.chmod(mode | rights)
