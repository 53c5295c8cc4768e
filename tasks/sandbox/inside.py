"""The first program in a sandbox. It sets the hard limits, runs the command, and reports how that ended.

It is run as a script for every command, so it imports next to nothing.
"""

import os
import resource
import sys

REPORT_FD = 6
PROXY_SOCKET = "/run/pulse/proxy"
MAKE_SOCKET, START = b"s", b"!"
_SIGPIPE, _SIGXFSZ = 13, 25  # Python ignores these two, and the command must not inherit that.


def main(file_bytes: int, threads: int, program: list[str]) -> None:
    os.set_inheritable(REPORT_FD, False)
    for kind, most in (
        (resource.RLIMIT_FSIZE, file_bytes),
        (resource.RLIMIT_NPROC, threads),
        (resource.RLIMIT_CORE, 0),
    ):
        hard = resource.getrlimit(kind)[1]
        resource.setrlimit(kind, (most if hard == resource.RLIM_INFINITY else min(most, hard),) * 2)
    if os.access(PROXY_SOCKET, os.F_OK):
        _lend_sockets()
    os.write(REPORT_FD, b"started ")
    child = os.posix_spawn(program[0], program, os.environ, setsid=True, setsigdef=(_SIGPIPE, _SIGXFSZ))
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    os.write(REPORT_FD, b"%d" % code)  # bubblewrap's own exit code cannot tell a signal from an exit.
    os._exit(code if code >= 0 else 128 - code)


def _lend_sockets() -> None:
    """A socket stays in the network where it was made. With ours, Pulse can listen in here from outside."""
    import _thread
    import socket

    pulse = socket.socket(socket.AF_UNIX)
    pulse.connect(PROXY_SOCKET)

    def lend() -> None:
        while pulse.recv(1) == MAKE_SOCKET:
            with socket.socket() as made:
                socket.send_fds(pulse, [MAKE_SOCKET], [made.fileno()])

    lend()  # until Pulse listens, and says START
    _thread.start_new_thread(lend, ())


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:])
