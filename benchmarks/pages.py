"""Each page and API read, on a new workflow and after ten years, against Prefect's own list of flow runs.

uv run python -m benchmarks.pages
"""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
from sqlalchemy import event

from benchmarks.history import add_history
from benchmarks.timing import clean_home, side_by_side
from prefect_pulse.app.demo import sample
from prefect_pulse.app.web import credentials, server
from prefect_pulse.app.web.pages.routes import STATIC
from prefect_pulse.deployments import embedded
from prefect_pulse.deployments.connection import connected
from prefect_pulse.ledger import workflows
from prefect_pulse.ledger.database import engine
from prefect_pulse.workflow.json_edit import set_value

NEW, A_WEEK, TEN_YEARS = 0, 7, 3653
FLOW_RUNS = 200
"""One page of Prefect's list."""
ROUNDS = 21
READS = {
    "the list": "/",
    "For you": "/w/news",
    "Platform health": "/w/news/health",
    "closed issues": "/w/news/health?issues=closed",
    "run history": "/w/news/passes",
    "runs": "/w/news/runs",
    "a metric": "/w/news/metrics/signups",
    "a file": "/w/news/files/soul.md",
    "API: workflows": "/api/workflows",
    "API: status": "/api/workflows/news/status",
    "API: decisions": "/api/workflows/news/decisions",
    "API: reviews": "/api/workflows/news/reviews",
    "API: values": "/api/workflows/news/metrics/signups/values",
}
OF_ONE_RECORD = {
    "a pass": "/w/news/passes/7",
    "a run": "/w/news/runs/7",
    "an issue": "/w/news/issues/1",
    "API: a decision": "/api/decisions/d1",
}
"""A new workflow has no such record, so these are timed against one that is a week old."""

Read = Callable[[str], httpx.Response]


def main() -> None:
    with (
        clean_home() as folder,
        connected(),
        flow_run_list() as baseline,
        server.listen(0) as listener,
        server.running(listener) as url,
        httpx.Client(base_url=url, trust_env=False) as client,
    ):
        try:
            readers = {days: reader(client, folder / str(days), days) for days in (NEW, A_WEEK, TEN_YEARS)}
            print("| | new, ms | ten years, ms | ratio to new | ratio to Prefect's list | KB, with every asset |")
            print("|---|--:|--:|--:|--:|--:|")
            for name, path in (READS | OF_ONE_RECORD).items():
                compare(name, path, readers[NEW if name in READS else A_WEEK], readers[TEN_YEARS], baseline)
            many(readers[NEW], folder / str(NEW))
        finally:
            os.environ["PULSE_HOME"] = str(folder / "home")


def reader(client: httpx.Client, folder: Path, days: int) -> Read:
    """Each age has a ledger of its own, so that the new workflow's queries do not wade through the old one's rows."""
    os.environ["PULSE_HOME"] = home = str(folder / "home")
    add_history(sample.set_up(folder / "news"), days)
    token = {"Authorization": f"Bearer {credentials.token('owner')}"}

    def read(path: str) -> httpx.Response:
        os.environ["PULSE_HOME"] = home
        return client.get(path, headers=token).raise_for_status()

    return read


@contextmanager
def flow_run_list() -> Iterator[Callable[[], object]]:
    user, _, password = embedded.credentials().partition(":")
    with httpx.Client(base_url=embedded.running_server(), auth=(user, password), trust_env=False) as client:
        flow = client.post("/flows/", json={"name": "sample"}).json()["id"]
        for _ in range(FLOW_RUNS):
            client.post("/flow_runs/", json={"flow_id": flow, "state": {"type": "COMPLETED"}}).raise_for_status()
        yield lambda: client.post("/flow_runs/filter", json={}).raise_for_status()


def compare(name: str, path: str, on_new: Read, on_old: Read, baseline: Callable[[], object]) -> None:
    reads = {"new": lambda: on_new(path), "old": lambda: on_old(path)}
    # Whatever comes right after Prefect's call is slower for it, so that turn is not counted.
    contenders = {"Prefect": baseline, "spare": lambda: (on_new(path), on_old(path)), **reads}
    theirs, _, new, old = side_by_side(contenders, ROUNDS).values()
    weight = len(on_old(path).content) + sum(file.stat().st_size for file in STATIC.iterdir())
    size = "" if path.startswith("/api") else f"{weight / 1000:.0f}"
    print(f"| {name} | {1000 * new:.1f} | {1000 * old:.1f} | {old / new:.2f} | {old / theirs:.2f} | {size} |")


def many(read: Read, folder: Path) -> None:
    print("\n| workflows | queries for the list | ms | KB |\n|--:|--:|--:|--:|")
    queries: list[str] = []
    read("/")
    event.listen(engine(), "before_cursor_execute", lambda *given: queries.append(given[2]))
    for total in (1, 20, 200):
        for number in range(len(workflows.registered()), total):
            config = shutil.copytree(folder / "news", folder / f"copy{number}") / "workflow.json"
            config.write_text(set_value(config.read_text(), ("id",), f"copy{number}"))
            add_history(workflows.open_workflow(str(config.parent)), 90)
        [took] = side_by_side({"": lambda: read("/")}, rounds=5).values()
        queries.clear()
        size = len(read("/").content)
        reads = sum(it.startswith(("SELECT", "WITH")) for it in queries)  # A lease's heartbeat may write meanwhile.
        print(f"| {total} | {reads} | {1000 * took:.0f} | {size / 1000:.0f} |")


if __name__ == "__main__":
    main()
