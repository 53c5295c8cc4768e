"""Runs a command inside a sandbox, and reports what it looks for there and may not find as it would outside.

A seccomp filter stops it at each system call that names a path, and ptrace reads the path. This is run as a script.
"""

import ctypes
import os
import signal
import struct
import sys
from contextlib import suppress
from typing import NoReturn

LOOKUPS_FD = 7
MISSING, MADE, LISTED, END = b"?", b"+", b"*", b"."
"""What each entry of the report starts with. One that does not reach its end says nothing."""

_CALLS = {
    # Which argument is the descriptor of the folder to start from, and which is the path.
    (None, 0): "open creat stat stat64 lstat lstat64 access chdir execve readlink mkdir unlink",
    (0, 1): "openat openat2 newfstatat fstatat64 statx faccessat faccessat2 readlinkat mkdirat unlinkat",
    (None, 1): "rename",
    (2, 3): "renameat renameat2",
    (0, None): "getdents getdents64",
}
_ALLOW, _TRACE, _ON_OTHER_ARCHITECTURE = 0x7FFF0000, 0x7FF00000, 2
_TRACE_ME, _CONTINUE, _SET_OPTIONS, _GET_CALL = 0, 7, 0x4200, 0x420E
_FOLLOW_EVERYTHING = 0x2 | 0x4 | 0x8 | 0x10 | 0x80  # fork, vfork, clone, exec, seccomp
_SECCOMP_EVENT, _THREADS_TOO, _WORKING_FOLDER = 7, 0x40000000, -100
_CALL = struct.Struct("32x6QI")  # ptrace_syscall_info: the arguments, and the number that the filter gave
_libc = ctypes.CDLL(None)


class Lookups:
    def __init__(self) -> None:
        self._seen: set[bytes] = set()
        self._missing: list[bytes] = []
        self._listed: set[bytes] = set()

    def note(self, process: int) -> None:
        call = ctypes.create_string_buffer(_CALL.size)
        if _ptrace(_GET_CALL, process, _CALL.size, ctypes.addressof(call)) < _CALL.size:
            return
        *arguments, kind = _CALL.unpack(call.raw)
        start, name = list(_CALLS)[kind]
        descriptor = _WORKING_FOLDER if start is None else ctypes.c_int(arguments[start]).value
        place = b"cwd" if descriptor == _WORKING_FOLDER else b"fd/%d" % descriptor
        path = b"." if name is None else _text_at(process, arguments[name])
        if path and not path.startswith(b"/"):
            path = os.readlink(b"/proc/%d/%s" % (process, place)) + b"/" + path
        if path.startswith(b"/"):
            (self._listed.add if name is None else self._look_up)(os.path.normpath(path))

    def _look_up(self, path: bytes) -> None:
        if path in self._seen:
            return
        self._seen.add(path)
        if not os.path.lexists(path):
            self._missing.append(path)
        elif path.endswith(b".pth"):  # Python looks for each editable package at its start, used or not.
            with open(path, "rb") as file:
                self._seen.update(map(os.path.normpath, file.read(100_000).splitlines()))

    def report(self) -> bytes:
        entries = [(MADE if os.path.isfile(path) else MISSING) + path for path in self._missing]
        return b"\0".join([*entries, *(LISTED + path for path in self._listed), END * bool(self._seen)])


def main(command: str) -> NoReturn:
    os.set_inheritable(LOOKUPS_FD, False)
    if not (child := os.fork()):
        _become(command)
    lookups = Lookups()
    code = os.waitstatus_to_exitcode(_follow(child, lookups))
    os.write(LOOKUPS_FD, lookups.report())
    if code < 0:  # It is to end as the command did.
        with suppress(OSError):
            signal.signal(-code, signal.SIG_DFL)
        signal.raise_signal(-code)
    os._exit(code)


def _become(command: str) -> NoReturn:
    """Where it cannot be traced it still runs, and the report has no end."""
    os.setsid()
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    with suppress(OSError):
        seccomp = ctypes.CDLL("libseccomp.so.2")
        if _ptrace(_TRACE_ME, 0) == 0:
            signal.raise_signal(signal.SIGSTOP)  # until the options are set
            _stop_at_paths(seccomp)
    os.execv("/bin/sh", ["/bin/sh", "-c", command])


def _stop_at_paths(seccomp: ctypes.CDLL) -> None:
    seccomp.seccomp_init.restype = ctypes.c_void_p
    rules = ctypes.c_void_p(seccomp.seccomp_init(_ALLOW))
    seccomp.seccomp_attr_set(rules, _ON_OTHER_ARCHITECTURE, _ALLOW)
    for kind, names in enumerate(_CALLS.values()):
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
            with suppress(OSError, OverflowError):  # The call is about to fail as well.
                lookups.note(process)
        elif sent == signal.SIGSTOP:  # Each new process begins with one.
            _ptrace(_SET_OPTIONS, process, 0, _FOLLOW_EVERYTHING)
        _ptrace(_CONTINUE, process, 0, 0 if event or sent == signal.SIGSTOP else sent)


def _ptrace(request: int, process: int, address: int = 0, data: int = 0) -> int:
    return int(_libc.ptrace(request, process, ctypes.c_void_p(address), ctypes.c_void_p(data)))


def _text_at(process: int, address: int) -> bytes:
    with open(f"/proc/{process}/mem", "rb", buffering=0) as memory:
        return os.pread(memory.fileno(), 4096, address).partition(b"\0")[0]


if __name__ == "__main__":
    main(sys.argv[1])
