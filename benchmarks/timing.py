"""What the benchmarks share: a clean home, and timing contenders side by side."""

import os
import platform
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from prefect_pulse.deployments import embedded
from prefect_pulse.ledger import leases

BIN = Path(sys.executable).parent


@contextmanager
def clean_home() -> Iterator[Path]:
    """None of the caller's settings, state or keys. The embedded server is stopped at the end."""
    with tempfile.TemporaryDirectory(prefix="pulse-benchmark-", ignore_cleanup_errors=True) as folder:
        path = os.environ["PATH"]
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


def command(*words: object) -> Callable[[], object]:
    return lambda: subprocess.run([BIN / str(words[0]), *map(str, words[1:])], check=True, capture_output=True)


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def side_by_side(contenders: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Median seconds. They take turns, so that a busy moment falls on all alike, after one round to warm up."""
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
