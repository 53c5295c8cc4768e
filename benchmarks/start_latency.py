"""From the flow-run API call to the flow's first line: `pulse serve`, against Prefect's default serve().

uv run python -m benchmarks.start_latency
"""

import os
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.timing import BIN, clean_home, options, report, running, wait_for
from prefect_pulse.app.demo import sample
from prefect_pulse.deployments import embedded

ROUNDS = 7
DEFAULT_POLL_SECONDS = 10
BASELINE = "a one-line flow under a default `serve()`"
PLAIN = """
from prefect import flow, get_run_logger

@flow
def plain():
    get_run_logger().info("The first line.")

if __name__ == "__main__":
    plain.serve("default")
"""


def main() -> None:
    with clean_home() as folder, embedded.in_use() as url:
        workflow = sample.set_up(folder / "demo")
        (folder / "plain.py").write_text(PLAIN)
        os.environ.update(PREFECT_API_URL=url, PREFECT_API_AUTH_STRING=embedded.credentials())
        from prefect_pulse.deployments.runners import POLL_SECONDS  # Prefect reads its address when it is imported.

        contenders = {
            "a pass under `pulse serve`": (f"pulse-pass/{workflow.id}", "Pulse is looking", POLL_SECONDS),
            BASELINE: ("plain/default", "The first line.", DEFAULT_POLL_SECONDS),
        }
        # Calls spread evenly over a runner's polling give as steady a median as more of them at random.
        rounds = options().rounds or ROUNDS
        points = [0, *((number + 0.5) / rounds for number in range(rounds))]
        with running(BIN / "pulse", "serve"), running(BIN / "python", "plain.py", cwd=folder):
            times = [a_round(contenders, point) for point in points][1:]
    report({name: statistics.median(turn[name] for turn in times) for name in contenders}, BASELINE)


def a_round(contenders: dict[str, tuple[str, str, float]], point: float) -> dict[str, float]:
    """It begins as the slower one's last run ends, so the quicker one has started before the slower polls again."""
    with ThreadPoolExecutor(len(contenders)) as pool:
        took = {
            name: pool.submit(to_first_line, deployment, first_line, point * poll_seconds)
            for name, (deployment, first_line, poll_seconds) in contenders.items()
        }
    return {name: it.result() for name, it in took.items()}


def to_first_line(deployment_name: str, first_line: str, delay: float) -> float:
    from prefect.client.orchestration import get_client

    from prefect_pulse.tasks.prefect_api import has_ended, logs_of, named

    with get_client(sync_client=True) as client:
        wait_for(lambda: named(client, deployment_name))
        deployment = client.read_deployment_by_name(deployment_name)
        time.sleep(delay)
        called = time.time()
        run = client.create_flow_run_from_deployment(deployment.id)
        time.sleep(4)  # Asking meanwhile would take a core from what is being timed.

        def logged() -> list[float]:
            return [log.timestamp.timestamp() for log in logs_of(client, run) if log.message.startswith(first_line)]

        wait_for(lambda: time.sleep(0.5) or (has_ended(client.read_flow_run(run.id)) and logged()))
        return logged()[0] - called


if __name__ == "__main__":
    main()
