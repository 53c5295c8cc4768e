"""Many workflows on one machine: their passes all due at once, and then what they cost at rest.

uv run python -m benchmarks.fleet [--size 200] [--rest 300]
"""

import argparse
import json
import os
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path

import psutil
from sqlmodel import col, func, select, update

from benchmarks.idle_pass import stock_server
from benchmarks.timing import BIN, clean_home
from prefect_pulse import clock
from prefect_pulse.deployments import embedded
from prefect_pulse.ledger import leases, workflows
from prefect_pulse.ledger.database import reading, writing
from prefect_pulse.ledger.tables import Pass, Registration, Run

SETTLING_SECONDS = 75
"""Long enough for the round of reconcile that follows the last pass."""


@dataclass
class Burst:
    seconds: float = 0
    most_at_once: int = 0
    most_bytes: int = 0
    waits: list[float] = field(default_factory=list)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=200, help="how many workflows")
    parser.add_argument("--rest", type=int, default=300, help="for how many seconds to measure them at rest")
    options = parser.parse_args()
    with clean_home() as folder, embedded.in_use() as url:
        os.environ.update(PREFECT_API_URL=url, PREFECT_API_AUTH_STRING=embedded.credentials())
        for number in range(options.size):
            add_workflow(folder / f"job-{number}")
        started = time.monotonic()
        with service() as serve:
            say("first start, until all are registered", f"{time.monotonic() - started:.0f} s")
            ours = [serve, psutil.Process(leases.live(embedded.SERVER_LEASE).pid)]
            report_burst(ours, options.size)
            report_rest(ours, folder, options.rest)


def add_workflow(folder: Path) -> None:
    """With no model, and a daily schedule at an hour that does not come while this runs."""
    schedule = {"id": "daily", "cron": f"0 {(clock.now().hour + 12) % 24} * * *"}
    step = {"id": "work", "run": "date > out.txt", "effects": "none", "outputs": ["out.txt"]}
    folder.mkdir()
    (folder / "workflow.json").write_text(json.dumps({"id": folder.name, "schedules": [schedule]}))
    (folder / "plan.json").write_text(json.dumps({"steps": [step]}))
    (folder / "soul.md").write_text("")
    workflows.open_workflow(str(folder))


@contextmanager
def service() -> Iterator[psutil.Process]:
    with subprocess.Popen([BIN / "pulse", "serve"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            next(line for line in process.stdout if b"Serving" in line)
            yield psutil.Process(process.pid)
        finally:
            process.terminate()


def report_burst(ours: list[psutil.Process], size: int) -> None:
    alone = [wait_of_a_normal_run(number % size) for number in range(5)]
    due = set_every_timer(clock.now().replace(microsecond=0) + timedelta(seconds=10 + size * 0.6))
    time.sleep((due - clock.now()).total_seconds())
    before = cpu_seconds(ours)
    burst = watch_burst(ours, size, due)
    with reading() as session:
        statuses = session.exec(select(Pass.status, func.count()).filter_by(kind="pass").group_by(Pass.status)).all()
    say(f"passes of {size} workflows, due at once", ", ".join(f"{n} {status}" for status, n in statuses))
    say("until the last had ended", f"{burst.seconds:.0f} s")
    say("CPU for each pass, server included", f"{(cpu_seconds(ours) - before) / size:.1f} s")
    say("most passes at once", burst.most_at_once)
    say("most memory, server included", f"{burst.most_bytes / 1e6:,.0f} MB")
    for when, waits in (("alone", alone), ("among the passes", burst.waits)):
        figures = f"median {statistics.median(waits):.1f} s, worst {max(waits):.1f} s, of {len(waits)}"
        say(f"from API call to a normal run's start, {when}", figures)


def set_every_timer(due: datetime) -> datetime:
    """As 06:00 is for workflows that were all added on one day."""
    from prefect.context import SyncClientContext

    from prefect_pulse.tasks.timer import sync_timer

    with writing() as session:
        session.exec(update(Registration).values(chosen_at=due))
    with SyncClientContext():
        for row in workflows.registered():
            sync_timer(row.id)
    if clock.now() > due:
        raise TimeoutError("The timers were not all set in time. Try a quieter machine.")
    return due


def watch_burst(ours: list[psutil.Process], size: int, due: datetime) -> Burst:
    burst = Burst()
    while len(ended := [row for row in passes() if row.ended_at]) < size:
        if clock.now() > due + timedelta(seconds=120 + 15 * size):
            raise TimeoutError(f"Only {len(ended)} passes ended.")
        for _ in range(3):
            burst.most_bytes = max(burst.most_bytes, memory(ours))
            time.sleep(2)
        burst.waits.append(wait_of_a_normal_run(len(burst.waits) % size))
    burst.seconds = (max(row.ended_at for row in ended) - due).total_seconds()
    burst.most_at_once = max(sum(it.started_at <= row.started_at < it.ended_at for it in ended) for row in ended)
    return burst


def passes() -> list[Pass]:
    with reading() as session:
        return list(session.exec(select(Pass).filter_by(kind="pass")))


def wait_of_a_normal_run(number: int) -> float:
    from prefect.client.orchestration import get_client

    with get_client(sync_client=True) as client:
        deployment = client.read_deployment_by_name(f"pulse-run/job-{number}")
        called, run = clock.now(), client.create_flow_run_from_deployment(deployment.id)
    over = select(Run.started_at).where(Run.flow_run_id == str(run.id), col(Run.ended_at).is_not(None))
    for _ in range(100):
        time.sleep(3)  # Asking more often would take a core from what is being timed.
        with reading() as session:
            if started := session.exec(over).first():
                return (started - called).total_seconds()
    raise TimeoutError("A normal run never ended.")


def report_rest(ours: list[psutil.Process], folder: Path, seconds: int) -> None:
    """Side by side with a Prefect server that has stock settings and nothing in it."""
    for name in ("PREFECT_API_URL", "PREFECT_API_AUTH_STRING"):
        del os.environ[name]
    with stock_server(folder):
        bare = [it for it in psutil.Process().children() if "start" in it.cmdline()]
        groups = {"a bare Prefect server": bare, "`pulse serve`": ours[:1], "its server": ours[1:]}
        time.sleep(SETTLING_SECONDS)
        before = {name: cpu_seconds(group) for name, group in groups.items()}
        time.sleep(seconds)
        used = {name: cpu_seconds(group) - before[name] for name, group in groups.items()}
    for name, amount in used.items():
        say(f"at rest, {name}", f"{amount / seconds:.1%} of a core")
    theirs, *own = used.values()
    say("at rest, Pulse and its server against the bare one", f"{sum(own) / theirs:.2f} times")
    say("at rest, memory", f"{memory(ours) / 1e6:,.0f} MB")


def family(roots: list[psutil.Process]) -> list[psutil.Process]:
    return [process for root in roots for process in (root, *root.children(recursive=True))]


def cpu_seconds(roots: list[psutil.Process]) -> float:
    """With that of their children, both the living and those that have ended."""
    total = 0.0
    for process in family(roots):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def memory(roots: list[psutil.Process]) -> int:
    """Resident sizes added up, so a library that they share counts several times."""
    total = 0
    for process in family(roots):
        with suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total


def say(what: str, figure: object) -> None:
    print(f"| {what} | {figure} |", flush=True)


if __name__ == "__main__":
    main()
