"""Running a command under bubblewrap: in a copy that stands where the real folder is, with nothing else in reach."""

import os
import re
import select
import shlex
import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from prefect_pulse.errors import InputError, PulseError
from prefect_pulse.tasks.process import describe_exit, run_command
from prefect_pulse.tasks.sandbox import inside, limits, lookups, tracer
from prefect_pulse.tasks.sandbox.hosts import parse
from prefect_pulse.tasks.sandbox.leftovers import remove_traps
from prefect_pulse.tasks.sandbox.mounts import Mounts
from prefect_pulse.tasks.sandbox.scratch import desks, spare_folder
from prefect_pulse.tasks.sandbox.surroundings import surroundings, written_files
from prefect_pulse.tasks.sandbox.transcript import Transcript
from prefect_pulse.wording import one_line

_CUT_OFF = (
    "--unshare-all --unshare-user --disable-userns --die-with-parent --new-session --cap-drop ALL --clearenv "
    "--hostname sandbox"
)
_LAUNCHER, _TRACER = "/run/pulse/inside.py", "/run/pulse/tracer.py"
_APPARMOR = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")


class DidNotStart(PulseError):
    """The command never ran, so this says nothing about it."""


class Traced(NamedTuple):
    trouble: str | None
    missed: list[Path] | None
    """What it would have read or written in a real run, and could not. None where that was not seen to the end."""


@dataclass(frozen=True)
class Sandbox:
    copy: Path
    """A scratch copy: the only place of the machine that can be written."""
    origin: Path
    """The real folder that it stands for."""
    hosts: Sequence[str] = ()

    def run(
        self, command: str, variables: Mapping[str, str], seconds: float, feed: Callable[[bytes], None]
    ) -> str | None:
        """As `run_command`: hands the output to `feed`, and returns what went wrong, or None for exit 0."""
        return self._run(command, variables, seconds, feed, is_traced=False).trouble

    def trace(
        self, command: str, variables: Mapping[str, str], seconds: float, feed: Callable[[bytes], None]
    ) -> Traced:
        """As `run`, for a command whose result is to count as if it had run in the real folder."""
        return self._run(command, variables, seconds, feed, is_traced=True)

    def _run(
        self, command: str, variables: Mapping[str, str], seconds: float, feed: Callable[[bytes], None], is_traced: bool
    ) -> Traced:
        transcript = Transcript(feed)
        mounts, usual = surroundings(command, self.copy, self.origin)
        with spare_folder(desks()) as desk, ExitStack() as network:  # The desk is out of the command's reach.
            names, proxied = self._open_network(desk, transcript, network)
            _write_arguments(
                desk / "arguments", self._arguments(mounts, {**usual, **proxied, **variables}, names, desk)
            )
            (desk / "lookups").touch()  # It may be stopped before it has begun.
            trouble = self._run_watched(_launch_line(command, is_traced), seconds, desk, transcript)
            missed = lookups.missed(desk / "lookups", mounts) if is_traced else None
        transcript.end()
        return Traced(trouble, missed)

    def _open_network(
        self, desk: Path, transcript: Transcript, network: ExitStack
    ) -> tuple[dict[str, str], dict[str, str]]:
        """The addresses of names inside, and the variables that lead to the proxy."""
        if not self.hosts:
            return {}, {}
        from prefect_pulse.tasks.sandbox.proxy import VARIABLES, Proxy

        for number in (number for number, entry in enumerate(self.hosts, 1) if parse(entry) is None):
            transcript.tell(f"Entry {number} of the step's `hosts` opens nothing. Write it as HOST or HOST:PORT.")
        proxy = Proxy(self.hosts, transcript.tell)
        network.enter_context(proxy.serving(desk / "proxy"))
        return proxy.names, VARIABLES

    def _arguments(
        self, mounts: Mounts, variables: Mapping[str, str], names: Mapping[str, str], desk: Path
    ) -> list[str]:
        for number, (place, text) in enumerate(written_files(mounts, names).items()):
            (desk / str(number)).write_text(text)
            mounts.show(desk / str(number), place)
        mounts.show(Path(inside.__file__), _LAUNCHER)
        mounts.show(Path(tracer.__file__), _TRACER)
        if self.hosts:
            mounts.show(desk / "proxy", inside.PROXY_SOCKET)
        settings = (word for name, value in variables.items() for word in ("--setenv", name, value))
        return [*_CUT_OFF.split(), *mounts.arguments(), *settings]

    def _run_watched(self, line: str, seconds: float, desk: Path, transcript: Transcript) -> str | None:
        watch = limits.Watch(self.copy, lambda: _first_process(desk))

        def feed(output: bytes) -> None:
            transcript.add(output)
            watch.check(output)

        try:
            try:
                # What runs out here must load nothing that the step's variables or the copy could point it to.
                trouble = run_command(line, desk, {}, seconds, feed)
            finally:
                _await_end(_first_process(desk))
                for path in remove_traps(self.copy):
                    transcript.tell(f"The sandbox removed {path}, which was not a file of the copy.")
            watch.check_files()
        except limits.Exceeded as exceeded:
            return str(exceeded)
        return trouble and _as_outside(trouble, desk, transcript)


@cache
def why_unavailable() -> str | None:
    """None if a sandbox really starts here. Otherwise the cause, and how to get one."""
    if sys.platform != "linux":
        return "It needs Linux, and this is macOS. To have one, run Pulse in a Linux virtual machine."
    if not shutil.which("bwrap"):
        return "bubblewrap is not installed. Run `sudo apt install bubblewrap` or `sudo dnf install bubblewrap`."
    with spare_folder(desks()) as folder:
        try:
            trouble = Sandbox(folder, folder).run("true", {}, 60, lambda _: None)
        except DidNotStart as error:
            return f"{error} {_remedy(str(error))}"
    return trouble and f"A trial command in the sandbox {trouble}."


def can_trace() -> bool:
    with spare_folder(desks()) as folder:
        return Sandbox(folder, folder).trace("true", {}, 60, lambda _: None).missed is not None


def _remedy(complaint: str) -> str:
    if "Unknown option" in complaint:
        return "Install bubblewrap 0.8 or later."
    if _APPARMOR.exists() and _APPARMOR.read_text().strip() == "1":
        return (
            "AppArmor denies it user namespaces, as on Ubuntu 24.04. Put `profile bwrap /usr/bin/bwrap "
            "flags=(unconfined) { userns, }` in /etc/apparmor.d/bwrap, after a line `abi <abi/4.0>,`, and run "
            "`sudo systemctl reload apparmor`."
        )
    return (
        "It needs user namespaces. Run `sudo sysctl user.max_user_namespaces=15000`, and on older Debian also "
        "`sudo sysctl kernel.unprivileged_userns_clone=1`. A container must be started with leave to make them."
    )


def _launch_line(command: str, is_traced: bool) -> str:
    shell = [sys.executable, "-IS", _TRACER] if is_traced else ["/bin/sh", "-c"]
    script = [sys.executable, "-IS", _LAUNCHER, limits.WRITTEN_BYTES + 1, limits.THREADS, *shell, command]
    line = shlex.join(map(str, [shutil.which("bwrap") or "bwrap", "--args", 4, "--info-fd", 5, *script]))
    files = f"4<arguments 5>info {inside.REPORT_FD}>report" + f" {tracer.LOOKUPS_FD}>lookups" * is_traced
    # If memory runs out between two looks, the kernel kills the sandbox before anything else.
    return f"echo 1000 >/proc/self/oom_score_adj; exec {line} {files}"


def _write_arguments(file: Path, arguments: Sequence[str]) -> None:
    if any("\0" in argument for argument in arguments):  # It would end the argument, and begin another.
        raise InputError("A parameter or variable of the step has a NUL character in it. Remove that.")
    file.write_bytes(b"".join(os.fsencode(argument) + b"\0" for argument in arguments))


def _first_process(desk: Path) -> int | None:
    with suppress(FileNotFoundError):
        if found := re.search(r'"child-pid": (\d+)\D', (desk / "info").read_text()):
            return int(found[1])
    return None


def _await_end(first_process: int | None) -> None:
    """It is the last of a sandbox's processes to go, so after this nothing can change the copy."""
    if first_process:
        with suppress(OSError), os.fdopen(os.pidfd_open(first_process)) as process:
            ending = select.poll()
            ending.register(process)
            ending.poll(10_000)


def _as_outside(trouble: str, desk: Path, transcript: Transcript) -> str:
    """What went wrong, in the words that a real run would have had."""
    report = b""
    with suppress(FileNotFoundError), (desk / "report").open("rb") as file:
        report = file.read(20)
    if not report and trouble.startswith("exited"):
        raise DidNotStart(f"The sandbox did not start: {one_line(transcript.tail.decode(errors='replace'), 300)}")
    if signalled := re.fullmatch(rb"started (-\d+)", report):
        trouble = describe_exit(int(signalled[1])) or trouble
    if transcript.ran_out_of_space:
        return f"{trouble}, out of space: the sandbox's /tmp and home hold {limits.size(limits.TEMPORARY_BYTES)} each"
    return trouble
