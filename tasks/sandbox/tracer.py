"""Runs a command inside a sandbox, and reports what it looks for there and may not find as it would outside.

A seccomp filter stops it at each system call that names a path, and ptrace reads the path. This is run as a script.
"""

import ctypes
import os
import signal
import struct
import sys
from contextlib import suppress
from typing import NamedTuple, NoReturn

LOOKUPS_FD = 7
SOUGHT, MADE, LISTED, END = b"?", b"+", b"*", b"."
"""What each entry of the report starts with. One that does not reach its end says nothing."""


class _Place(NamedTuple):
    """Which of a call's arguments say where it acts."""

    use: bytes
    path: int | None
    start: int | None = None
    """The descriptor of the folder that a relative path starts from."""
    flags: int | None = None


_CALLS = {
    "stat stat64 lstat lstat64 statfs access chdir execve readlink getxattr lgetxattr": [_Place(SOUGHT, 0)],
    "unlink rmdir truncate chmod chown lchown utime utimes": [_Place(SOUGHT, 0)],
    "newfstatat fstatat64 statx faccessat faccessat2 readlinkat execveat openat2": [_Place(SOUGHT, 1, 0)],
    "unlinkat fchmodat fchownat utimensat": [_Place(SOUGHT, 1, 0)],
    "open": [_Place(SOUGHT, 0, flags=1)],
    "openat": [_Place(SOUGHT, 1, 0, flags=2)],
    "creat mkdir mknod": [_Place(MADE, 0)],
    "mkdirat mknodat": [_Place(MADE, 1, 0)],
    "symlink": [_Place(MADE, 1)],
    "symlinkat": [_Place(MADE, 2, 1)],
    "rename link": [_Place(SOUGHT, 0), _Place(MADE, 1)],
    "renameat renameat2 linkat": [_Place(SOUGHT, 1, 0), _Place(MADE, 3, 2)],
    "getdents getdents64": [_Place(LISTED, None, 0)],
}
_PLACES = list(_CALLS.values())
_ALLOW, _TRACE, _ON_OTHER_ARCHITECTURE = 0x7FFF0000, 0x7FF00000, 2
_CONTINUE, _SEIZE, _STAY_STOPPED, _GET_CALL = 7, 0x4206, 0x4208, 0x420E
_FOLLOW_EVERYTHING = 0x2 | 0x4 | 0x8 | 0x80  # fork, vfork, clone, seccomp
_SECCOMP_EVENT, _STOP_EVENT, _THREADS_TOO, _WORKING_FOLDER = 7, 128, 0x40000000, -100
_CALL = struct.Struct("32x6QI")  # ptrace_syscall_info: the arguments, and the number that the filter gave
_libc = ctypes.CDLL(None)


class Lookups:
    def __init__(self) -> None:
        self._seen: set[bytes] = set()
        self._entries: list[bytes] = []

    def note(self, process: int) -> None:
        call = ctypes.create_string_buffer(_CALL.size)
        if _ptrace(_GET_CALL, process, _CALL.size, ctypes.addressof(call)) < _CALL.size:
            return
        *arguments, kind = _CALL.unpack(call.raw)
        for place in _PLACES[kind]:
            creates = place.flags is not None and arguments[place.flags] & os.O_CREAT
            with suppress(OSError, OverflowError):  # It names no path, or is about to fail as well.
                self._add(MADE if creates else place.use, _path_of(place, process, arguments))

    def _add(self, use: bytes, path: bytes) -> None:
        if use + path in self._seen or not path.startswith(b"/"):
            return
        self._seen.add(use + path)
        if use == LISTED or not os.path.lexists(path):
            self._entries.append(use + path)
        elif path.endswith(b".pth"):  # Python looks for each editable package at its start, used or not.
            with open(path, "rb") as file:
                self._seen.update(SOUGHT + os.path.normpath(line) for line in file.read(100_000).splitlines())

    def report(self) -> bytes:
        return b"\0".join([*self._entries, END * bool(self._seen)])


def main(command: str) -> NoReturn:
    os.set_inheritable(LOOKUPS_FD, False)
    hear, tell = os.pipe()
    if not (child := os.fork()):
        _become(command, is_traced=os.read(hear, 1) == b"y")
    os.write(tell, b"y" if _ptrace(_SEIZE, child, 0, _FOLLOW_EVERYTHING) == 0 else b"n")
    lookups = Lookups()
    code = os.waitstatus_to_exitcode(_follow(child, lookups))
    os.write(LOOKUPS_FD, lookups.report())
    if code < 0:  # It is to end as the command did.
        with suppress(OSError):
            signal.signal(-code, signal.SIG_DFL)
        signal.raise_signal(-code)
    os._exit(code)


def _become(command: str, is_traced: bool) -> NoReturn:
    """Where it cannot be traced it still runs, and the report has no end."""
    os.setsid()
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    if is_traced:
        with suppress(OSError):
            _stop_at_paths(ctypes.CDLL("libseccomp.so.2"))
    os.execv("/bin/sh", ["/bin/sh", "-c", command])


def _stop_at_paths(seccomp: ctypes.CDLL) -> None:
    seccomp.seccomp_init.restype = ctypes.c_void_p
    rules = ctypes.c_void_p(seccomp.seccomp_init(_ALLOW))
    seccomp.seccomp_attr_set(rules, _ON_OTHER_ARCHITECTURE, _ALLOW)
    for kind, names in enumerate(_CALLS):
        for name in names.encode().split():  # It refuses those that this machine lacks.
            seccomp.seccomp_rule_add_array(rules, _TRACE | kind, seccomp.seccomp_syscall_resolve_name(name), 0, None)
    seccomp.seccomp_load(rules)


def _follow(child: int, lookups: Lookups) -> int:
    """It and all that it starts, until it ends."""
    while True:
        process, status = os.waitpid(-1, _THREADS_TOO)
        if not os.WIFSTOPPED(status):
            if process == child:
                return status
            continue
        event, sent = status >> 16, os.WSTOPSIG(status)
        if event == _SECCOMP_EVENT:
            lookups.note(process)
        was_told_to_stop = event == _STOP_EVENT and sent != signal.SIGTRAP
        _ptrace(_STAY_STOPPED if was_told_to_stop else _CONTINUE, process, 0, 0 if event else sent)


def _path_of(place: _Place, process: int, arguments: list[int]) -> bytes:
    path = b"."
    if place.path is not None:
        with open(f"/proc/{process}/mem", "rb", buffering=0) as memory:
            path = os.pread(memory.fileno(), 4096, arguments[place.path]).partition(b"\0")[0]
    if path and not path.startswith(b"/"):
        descriptor = _WORKING_FOLDER if place.start is None else ctypes.c_int(arguments[place.start]).value
        start = b"cwd" if descriptor == _WORKING_FOLDER else b"fd/%d" % descriptor
        path = os.readlink(b"/proc/%d/%s" % (process, start)) + b"/" + path
    return os.path.normpath(path)


def _ptrace(request: int, process: int, address: int = 0, data: int = 0) -> int:
    return int(_libc.ptrace(request, process, ctypes.c_void_p(address), ctypes.c_void_p(data)))


if __name__ == "__main__":
    main(sys.argv[1])
