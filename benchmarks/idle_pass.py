"""An idle pass, against an empty flow of four subflows and eight tasks, on warm servers.

uv run python -m benchmarks.idle_pass
"""

import os
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx

from benchmarks.ages import every_age
from benchmarks.timing import BIN, clean_home, report, running, shared_server, side_by_side, wait_for

ROUNDS = 11
EMPTY, STOCK = "empty flow, embedded server", "empty flow, stock `prefect server start`"


def main() -> None:
    with clean_home() as folder, stock_server(folder) as stock_url, shared_server(), ExitStack() as stack:
        contenders = {
            f"idle pass, {age.name}": stack.enter_context(caller(age.workflow.id, {"PULSE_HOME": str(age.home)}))
            for age in every_age(folder)
        }
        contenders |= {
            EMPTY: stack.enter_context(caller("", {})),
            STOCK: stack.enter_context(caller("", {"PREFECT_API_URL": stock_url, "PREFECT_API_AUTH_STRING": ""})),
        }
        medians = side_by_side(contenders, ROUNDS)
    report(medians, EMPTY)
    report(medians, STOCK)


@contextmanager
def stock_server(folder: Path) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"http://127.0.0.1:{port}/api"

    def is_up() -> bool:
        with suppress(httpx.TransportError):
            return httpx.get(f"{url}/health").is_success
        return False

    variables = os.environ | {"PREFECT_HOME": str(folder / "stock")}
    with running(BIN / "prefect", "server", "start", "--port", str(port), env=variables):
        wait_for(is_up)
        yield url


@contextmanager
def caller(workflow_id: str, server: Mapping[str, str]) -> Iterator[Callable[[], object]]:
    """A warm process for each contender, since Prefect's background workers keep to the first server they meet."""
    words, pipe = [sys.executable, "-m", "benchmarks.idle_pass", "serve", workflow_id], subprocess.PIPE
    with subprocess.Popen(words, env={**os.environ, **server}, stdin=pipe, stdout=pipe, text=True) as process:

        def call() -> None:
            assert process.stdin and process.stdout  # noqa: PT018
            print(file=process.stdin, flush=True)
            if process.stdout.readline() != "Completed\n":
                raise RuntimeError("The flow did not complete.")

        yield call


def answer_calls(workflow_id: str) -> None:
    from prefect import flow, task

    from prefect_pulse.flows.pulse_pass import pulse_pass

    @task
    def nothing() -> None: ...

    @flow
    def subflow() -> None:
        nothing()
        nothing()

    @flow
    def empty() -> None:
        for _ in range(4):
            subflow()

    for _ in sys.stdin:
        state = pulse_pass(workflow_id, return_state=True) if workflow_id else empty(return_state=True)
        print(state.name, flush=True)


if __name__ == "__main__":
    answer_calls(sys.argv[2]) if sys.argv[1:2] == ["serve"] else main()
