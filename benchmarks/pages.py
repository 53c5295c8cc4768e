"""Each page, form and API call, at each age, against Prefect's own list of flow runs.

uv run python -m benchmarks.pages reads|writes
"""

import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

import httpx
from sqlalchemy import event

from benchmarks import shop
from benchmarks.ages import Work, compare, every_age
from benchmarks.history import add_history
from benchmarks.timing import clean_home, shared_server, side_by_side
from prefect_pulse.app import editing
from prefect_pulse.app.demo import sample
from prefect_pulse.app.web import credentials, server
from prefect_pulse.app.web.pages.cards import card
from prefect_pulse.app.web.pages.routes import STATIC
from prefect_pulse.deployments import embedded
from prefect_pulse.deployments.connection import connected
from prefect_pulse.ledger import decisions, passes, runs, workflows
from prefect_pulse.ledger.database import engine
from prefect_pulse.policy.modules import TECHNICAL
from prefect_pulse.workflow.folder import Workflow
from prefect_pulse.workflow.json_edit import set_value

FLOW_RUNS = 200
"""One page of Prefect's list."""


class Call(NamedTuple):
    path: str
    """With {page} or {api} for the workflow's own address."""
    body: dict[str, Any] | None = None
    """With one, it is a POST."""


Caller = Callable[[Workflow], Call]
"""Sets the scene, and gives the call."""


def _always(path: str, body: dict[str, Any] | None = None) -> Caller:
    return lambda _: Call(path, body)


def _set_back(setting: str, form: dict[str, Any], edit: Callable[..., object], **other: object) -> Caller:
    """The scene gives the setting another value, so that the form has something to write."""

    def caller(workflow: Workflow) -> Call:
        edit(workflow, **other)
        return Call(f"{{page}}/settings/{setting}", form)

    return caller


def _answer_on_the_page(workflow: Workflow) -> Call:
    shown = card(decisions.get(shop.ask(workflow)), workflow)
    return Call(f"{{page}}/decisions/{shown.decision.ref}", {"option": "approve", "stamp": shown.stamp})


READS: dict[str, Caller] = {
    "the list": _always("/"),
    "For you": _always("{page}"),
    "Platform health": _always("{page}/health"),
    "closed issues": _always("{page}/health?issues=closed&more=1"),
    "run history": _always("{page}/passes"),
    "runs": _always("{page}/runs"),
    "a metric": _always("{page}/metrics/orders"),
    "a file": _always("{page}/files/soul.md"),
    "a pass": lambda it: Call(f"{{page}}/passes/{passes.last(it.id).ref}"),
    "a run": lambda it: Call(f"{{page}}/runs/{runs.last(it.id).ref}"),
    "API: workflows": _always("/api/workflows"),
    "API: status": _always("{api}/status"),
    "API: reviews": _always("{api}/reviews"),
    "API: values": _always("{api}/metrics/orders/values"),
    "API: issues": _always("{api}/issues"),
    "API: decisions": _always("{api}/decisions"),
    "API: a decision": lambda it: Call(f"/api/decisions/{shop.ask(it)}"),
    "an issue": lambda it: Call(f"{{page}}/issues/{shop.break_down(it)[0].ref}"),
    "a change": lambda it: Call(f"{{page}}/changes/{shop.change(it)}"),
    "logging in": lambda _: Call(credentials.login_link("")),
    "the time zones": _always("/zones"),
    "the page's script": _always("/static/htmx.min.js"),
    "API: its reference": _always("/api"),
    "API: its OpenAPI document": _always("/api/openapi.json"),
}
WRITES: dict[str, Caller] = {
    "feedback": _always("{page}/feedback", {"text": "Look at the weekends."}),
    "on or off": _set_back("enabled", {"on": True}, editing.set_settings, enabled=False),
    "what runs automatically": _set_back(
        "automatic", {"module": TECHNICAL, "on": True}, editing.set_settings, automatic={TECHNICAL: False}
    ),
    "the slider": _set_back("autonomy", {"stop": 1}, editing.set_stop, stop="ask"),
    "the schedule": _set_back("schedule", {"how": "self"}, editing.set_schedule, mode="fixed", cron="0 6 * * *"),
    "the budget": lambda it: Call("{page}/settings/budget", {"per_pass": 2, "per_month": 20 + uuid4().int % 9999}),
    "Keep": lambda it: Call(f"{{page}}/keep/{shop.repair_in_force(it).ref}", {}),
    "Undo": lambda it: Call(f"{{page}}/undo/{shop.change(it)}", {}),
    "logging out": _always("/logout", {}),
    "API: a run": _always("{api}/runs?step=send&exit=0", {}),
    "API: a value": lambda it: Call("{api}/metrics/orders/values", {"value": uuid4().int % 900}),
    "API: a fast request": _always("{api}/fast-requests", {"reason": "A sale began."}),
    "API: feedback": _always("{api}/feedback", {"text": "Look at the weekends."}),
    "API: keep": lambda it: Call(f"/api/repairs/{shop.repair_in_force(it).ref}/keep", {}),
    "API: undo a repair": lambda it: Call(f"/api/repairs/{shop.repair_in_force(it).ref}/undo", {}),
    "API: undo a change": lambda it: Call(f"/api/changes/{shop.change(it)}/undo", {}),
}
STARTS: dict[str, Caller] = {
    "an answer": _answer_on_the_page,
    "Run now": _always("{page}/now", {}),
    "API: an answer": lambda it: Call(f"/api/decisions/{shop.ask(it)}/answer", {"option": "approve"}),
    "API: a pass": _always("{api}/passes", {}),
    "API: a fix run": _always("{api}/fix-runs", {}),
}
"""These reply at once, and leave a flow running."""


def main(part: str) -> None:
    with (
        clean_home() as folder,
        shared_server(),
        connected(),
        flow_run_list() as baseline,
        server.listen(0) as listener,
        server.running(listener) as url,
        httpx.Client(base_url=url, trust_env=False, timeout=600) as client,
    ):
        ages, callers = every_age(folder), READS if part == "reads" else WRITES | STARTS
        for age in ages:
            with age.current() as workflow:
                add_history(workflow, days=0 if passes.last(workflow.id) else 1)  # Even a new one has a pass to show.
        cases = {name: partial(prepare, client, caller) for name, caller in callers.items()}
        compare(cases, ages, ("Prefect's list", baseline), rounds=15 if part == "reads" else 3)
        if part == "reads":
            with ages[-1].current() as workflow:
                replies = [prepare(client, caller, workflow)() for caller in READS.values()]
            pages = [it for it in replies if it.url.path == "/" or it.url.path.startswith("/w/")]
            weight = max(len(it.content) for it in pages) + sum(file.stat().st_size for file in STATIC.iterdir())
            print(f"\nThe heaviest page is {weight / 1000:.0f} KB, with every asset.")
            many(client, folder / "many")
        _drain()


def _drain() -> None:
    """Otherwise Prefect would go on trying to send its last lines to a server that has gone."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    APILogWorker.drain_all()
    EventsWorker.drain_all()


def prepare(client: httpx.Client, caller: Caller, workflow: Workflow) -> Callable[[], httpx.Response]:
    client.cookies.clear()  # Logging in may have left one.
    method, path, body = request_of(caller, workflow)
    if path == "/logout":
        client.get(credentials.login_link(""))
    given = {"headers": {"Authorization": f"Bearer {credentials.token('owner')}"}}
    given |= {} if body is None else {"json" if path.startswith("/api") else "data": body}

    def work() -> httpx.Response:
        reply = client.request(method, path, **given)
        return reply if reply.is_redirect and "set-cookie" in reply.headers else reply.raise_for_status()

    return work


def request_of(caller: Caller, workflow: Workflow) -> tuple[str, str, dict[str, Any] | None]:
    path, body = caller(workflow)
    return (
        "GET" if body is None else "POST",
        path.format(page=f"/w/{workflow.id}", api=f"/api/workflows/{workflow.id}"),
        body,
    )


@contextmanager
def flow_run_list() -> Iterator[Work]:
    user, _, password = embedded.credentials().partition(":")
    with httpx.Client(base_url=os.environ["PREFECT_API_URL"], auth=(user, password), trust_env=False) as client:
        flow = client.post("/flows/", json={"name": "sample"}).json()["id"]
        for _ in range(FLOW_RUNS):
            client.post("/flow_runs/", json={"flow_id": flow, "state": {"type": "COMPLETED"}}).raise_for_status()
        yield lambda: client.post("/flow_runs/filter", json={}).raise_for_status()


def many(client: httpx.Client, folder: Path) -> None:
    print("\n| workflows | queries for the list | ms | KB |\n|--:|--:|--:|--:|")
    queries: list[str] = []
    read = prepare(client, READS["the list"], sample.set_up(folder / "news"))
    event.listen(engine(), "before_cursor_execute", lambda *given: queries.append(given[2]))
    for total in (1, 20, 200):
        for number in range(len(workflows.registered()), total):
            config = shutil.copytree(folder / "news", folder / f"copy{number}") / "workflow.json"
            config.write_text(set_value(config.read_text(), ("id",), f"copy{number}"))
            add_history(workflows.open_workflow(str(config.parent)), 90)
        [took] = side_by_side({"": read}, rounds=5).values()
        queries.clear()
        size = len(read().content)
        reads = sum(it.startswith(("SELECT", "WITH")) for it in queries)  # A lease's heartbeat may write meanwhile.
        print(f"| {total} | {reads} | {1000 * took:.0f} | {size / 1000:.0f} |")


if __name__ == "__main__":
    if sys.argv[1:2] not in (["reads"], ["writes"]):
        sys.exit(__doc__)
    main(sys.argv[1])
