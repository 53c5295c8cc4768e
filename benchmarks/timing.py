"""What the benchmarks share: a clean home, and timing contenders side by side."""

import argparse
import os
import platform
import resource
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from unittest import mock

from prefect_pulse.deployments import embedded
from prefect_pulse.ledger import leases

BIN = Path(sys.executable).parent


@cache
def options() -> argparse.Namespace:
    """A benchmark may have arguments of its own too."""
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--only", default="", help="time only the rows whose names hold this")
    parser.add_argument("--rounds", type=int)
    parser.add_argument("--years", type=int, default=100, help="leave out longer histories")
    parser.add_argument("--cpu", action="store_true", help="for a busy machine: count CPU time, which omits servers")
    return parser.parse_known_args()[0]


@contextmanager
def clean_home() -> Iterator[Path]:
    """None of the caller's settings, state or keys. The embedded server is stopped at the end."""
    with tempfile.TemporaryDirectory(prefix="pulse-benchmark-", ignore_cleanup_errors=True) as folder:
        path = f"{BIN}{os.pathsep}{os.environ['PATH']}"
        os.environ.clear()
        os.environ.update(PATH=path, HOME=folder, PULSE_HOME=f"{folder}/home", TZ="UTC", DO_NOT_TRACK="1")
        os.environ.update(PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL="CRITICAL", PREFECT_SERVER_ANALYTICS_ENABLED="false")
        print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
        try:
            yield Path(folder)
        finally:
            if server := leases.live(embedded.SERVER_LEASE):
                os.kill(server.pid, signal.SIGKILL)


@contextmanager
def running(*command: str | Path, env: Mapping[str, str] | None = None, cwd: Path | None = None) -> Iterator[None]:
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, env=env, cwd=cwd, stdout=quiet, stderr=quiet, start_new_session=True) as process:
        try:
            yield
        finally:
            os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def shared_server() -> Iterator[None]:
    """The embedded server of the clean home, which every other home then takes for its owner's.

    It is not held by a lease, whose heartbeat would follow PULSE_HOME from one ledger to the next.
    """
    os.environ["PULSE_SERVER_IDLE_SECONDS"] = "900"
    start = time.perf_counter()
    address = {"PREFECT_API_URL": embedded.running_server(), "PREFECT_API_AUTH_STRING": embedded.credentials()}
    print(f"The embedded server's first start, which no row includes, took {time.perf_counter() - start:.1f} s.\n")
    with mock.patch.dict(os.environ, address):
        yield


def command(*words: object) -> Callable[[], object]:
    def run() -> None:
        line = [str(BIN / str(words[0])), *map(str, words[1:])]
        if (ended := subprocess.run(line, stdin=subprocess.DEVNULL, capture_output=True, text=True)).returncode:
            raise RuntimeError(f"{' '.join(line)} exited with {ended.returncode}.\n{ended.stdout}{ended.stderr}")

    return run


def seconds(work: Callable[[], object]) -> float:
    clock = _cpu_time if options().cpu else time.perf_counter
    start = clock()
    work()
    return clock() - start


def _cpu_time() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def side_by_side(contenders: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Median seconds. They take turns, so that a busy moment falls on all alike, after one round to warm up."""
    rounds = options().rounds or rounds
    times = [{name: seconds(work) for name, work in contenders.items()} for _ in range(rounds + 1)][1:]
    return {name: statistics.median(turn[name] for turn in times) for name in contenders}


def report(medians: Mapping[str, float], baseline: str) -> None:
    print(f"| | seconds | ratio to {baseline} |\n|---|--:|--:|")
    for name, median in medians.items():
        print(f"| {name} | {median:.2f} | {median / medians[baseline]:.2f} |")
    print(flush=True)


def wait_for(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 120
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("What the benchmark was waiting for never came.")
        time.sleep(0.1)
