"""Seeing whether a command reads a file that its copy must not hold. Without one, it might go on and say nothing."""

import ctypes
import os
import struct
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from prefect_pulse.errors import PulseError
from prefect_pulse.tasks.secrets import TOOL_FOLDERS
from prefect_pulse.workflow.folder import WORK, Workflow
from prefect_pulse.workflow.privacy import Privacy

MOST = 2000

_ON_FIRST_READ = 0x1 | 0x80000000  # IN_ACCESS | IN_ONESHOT
_EVENT = struct.Struct("iIII")
_FOR_TOOLS = (".gitignore", ".python-version", ".tool-versions", ".DS_Store")


def lay_blanks(workflow: Workflow, copy: Path) -> list[str]:
    """A blank line in the place of each file that is private, or is a link to elsewhere. It stops one past the most."""
    folder, privacy, laid = workflow.folder, Privacy(workflow), list[str]()
    for directory, folders, files in os.walk(folder, followlinks=True):
        folders[:] = [it for it in folders if not TOOL_FOLDERS.fullmatch(it) and Path(directory, it) != folder / WORK]
        for name in (str(Path(directory, it).relative_to(folder)) for it in files if it not in _FOR_TOOLS):
            path = folder / name
            if not (copy / name).exists() and (privacy.is_private(path) or os.path.realpath(path) != str(path)):
                (copy / name).parent.mkdir(parents=True, exist_ok=True)
                (copy / name).write_text("\n")
                laid.append(name)
            if len(laid) > MOST:
                return laid
    return laid


@contextmanager
def watching(copy: Path, names: Iterable[str]) -> Iterator[Callable[[], list[str]]]:
    """Gives a function that says, once, which of these files have been read."""
    libc = ctypes.CDLL(None)
    with os.fdopen(_checked(libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)), "rb", buffering=0) as events:
        add = libc.inotify_add_watch
        watched = {_checked(add(events.fileno(), os.fsencode(copy / name), _ON_FIRST_READ)): name for name in names}

        def read() -> list[str]:
            found = set()
            with suppress(BlockingIOError):
                while piece := os.read(events.fileno(), 1 << 16):
                    found |= {watched[watch] for watch, kind, *_ in _EVENT.iter_unpack(piece) if kind & 1}
            return sorted(found)

        yield read


def _checked(result: int) -> int:
    if result < 0:
        raise PulseError("this user has no inotify watch left. Raise fs.inotify.max_user_instances and _watches")
    return result
