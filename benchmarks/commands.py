"""Each command as a user runs it, at each age, against importing Prefect. Those that run a flow have a warm server.

uv run python -m benchmarks.commands reads|writes|flows|model|services
"""

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from unittest import mock
from uuid import uuid4

from benchmarks import shop
from benchmarks.ages import Case, Work, compare, every_age
from benchmarks.mcp_tools import client_of
from benchmarks.timing import BIN, clean_home, command, shared_server
from prefect_pulse.ledger import feedback, leases, serving
from prefect_pulse.workflow.folder import Workflow
from tests.scripted_model import ScriptedModel, call, finish

BASELINE = "`from prefect import flow`", command("python", "-c", "from prefect import flow")

Words = tuple[object, ...]
Line = Callable[[Workflow], Words]
"""Sets the scene, and gives the words after `pulse`."""


def main(part: str) -> None:
    with clean_home() as folder, ExitStack() as stack:
        ages = every_age(folder)
        model = stack.enter_context(seated_model()) if part == "model" else ScriptedModel()
        if part != "reads":
            stack.enter_context(shared_server())
        compare(parts(model)[part], ages, BASELINE, rounds=3)


def parts(model: ScriptedModel) -> dict[str, dict[str, Case]]:
    """What is linear in history is in benchmarks.sizes."""
    lines = {"reads": READS, "writes": WRITES, "flows": FLOWS, "model": with_a_model(model), "services": SERVICES}
    cases = {part: {name: partial(_process, line) for name, line in its.items()} for part, its in lines.items()}
    standing = {"`pulse mcp`, to list its tools and exit": _list_tools, "`pulse serve`, to ready": _serve}
    return cases | {"services": standing | cases["services"]}


def _process(line: Line, workflow: Workflow) -> Work:
    return command("pulse", *line(workflow))


def _list_tools(workflow: Workflow) -> Work:
    def work() -> None:
        with client_of(BIN / "pulse", "mcp", workflow.id):
            pass

    return work


def _serve(_: Workflow) -> Work:
    def work() -> None:
        line, said = [BIN / "pulse", "serve", "--port", "0"], {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(line, stdin=subprocess.DEVNULL, text=True, start_new_session=True, **said) as process:
            if not any(it.startswith("Serving") for it in process.stdout):
                raise RuntimeError(f"pulse serve exited with {process.wait()}.")
            os.killpg(process.pid, signal.SIGKILL)

    return work


def _after(scene: Callable[[Workflow], object], name: str, *more: object) -> Line:
    def line(workflow: Workflow) -> Words:
        scene(workflow)
        return name, workflow.id, *more

    return line


def _export(workflow: Workflow) -> Path:
    """The last 90 days, with other values each time."""
    rows = (f"{workflow.today() - timedelta(ago)},{500 + uuid4().int % 90}\n" for ago in range(1, 91))
    (file := workflow.folder.with_suffix(".csv")).write_text("Date,Orders\n" + "".join(rows))
    return file


def _backlog(workflow: Workflow) -> Path:
    rows = (f"{uuid4().hex},Fault {number},open\n" for number in range(50))
    (file := workflow.folder.with_suffix(".csv")).write_text("id,title,status\n" + "".join(rows))
    return file


def _log_in(_: Workflow) -> Words:
    leases.acquire(leases.own_lease(serving.PAGE), detail="http://127.0.0.1:4280")  # as the page does
    return ("login",)


def _forget(workflow: Workflow) -> Words:
    command("pulse", "deploy", workflow.folder, "--leave")()  # That brings it back, with deployments to delete.
    return "forget", workflow.id


def _with_news(workflow: Workflow) -> None:
    feedback.give(shop.settle(workflow).id, "Look at the weekends.")
    shop.finish_an_item(workflow)


READS: dict[str, Line] = {
    "`pulse status DIR`": lambda it: ("status", it.id),
    "`pulse status`": lambda it: ("status",),
    "`pulse notes`": lambda it: ("notes", it.id),
    "`pulse issues`": lambda it: ("issues", it.id),
    "`pulse check`": lambda it: ("check", it.id),
    "`pulse schedule`": lambda it: ("schedule", it.id),
    "`pulse settings`": lambda it: ("settings", it.id),
    "`pulse autonomy`": lambda it: ("autonomy", it.id),
    "`pulse metric show`": lambda it: ("metric", "show", it.id, "orders"),
    "`pulse migrate`": lambda it: ("migrate", it.id, "--issues", _backlog(it), "--dry-run"),
    "`pulse effect`": lambda it: ("effect", _export(it), "--since", it.today() - timedelta(20)),
    "`pulse token`": lambda it: ("token", "reporter"),
    "`pulse schema`": lambda it: ("schema", "plan"),
    "`pulse login`": _log_in,
}
WRITES: dict[str, Line] = {
    "`pulse record`": lambda it: ("record", it.id, "send", "--exit", 0),
    "`pulse metric add`": lambda it: ("metric", "add", it.id, "orders", uuid4().int % 900),
    "`pulse metric import`": lambda it: ("metric", "import", it.id, "orders", _export(it)),
    "`pulse feedback`": lambda it: ("feedback", it.id, "Look at the weekends."),
    "`pulse goals`": lambda it: ("goals", it.id, "--metric", "orders", "--target", 800 + uuid4().int % 900),
    "`pulse reviewed`": lambda it: ("reviewed", it.id, "collect"),
    "`pulse keep`": lambda it: ("keep", shop.repair_in_force(it).ref),
    "`pulse undo`": lambda it: ("undo", shop.change(it)),
    "`pulse init`": lambda it: ("init", mkdtemp(dir=it.folder.parent), "--command", "true", "--effects", "none"),
    "`pulse doctor`": lambda it: ("doctor",),
}
FLOWS: dict[str, Line] = {
    "`pulse run`, ten steps": _after(shop.settle, "run", "--route", "all"),
    "`pulse now`, idle": _after(shop.settle, "now"),
    "`pulse now`, a verdict and a breakdown": _after(_with_news, "now"),
    "`pulse answer`, which runs a step": lambda it: ("answer", shop.ask(it), "approve"),
}
SERVICES: dict[str, Line] = {
    "`pulse deploy`": lambda it: ("deploy", it.id, "--pool", "shop", "--queue", uuid4().hex),
    "`pulse forget`": _forget,
    "`pulse demo`, beside that workflow": lambda it: ("demo", mkdtemp(prefix="demo", dir=it.folder.parent)),
}


def with_a_model(model: ScriptedModel) -> dict[str, Line]:
    def news(workflow: Workflow) -> None:
        _with_news(workflow)
        model.will([call("get_goal_metrics"), call("get_pulse_state", view="module")], [finish()])

    def fault(workflow: Workflow) -> None:
        issue, edit = shop.break_down(workflow)
        model.will([call("repair", issue=issue.ref, summary="Either name.", edits=[edit.model_dump()])], [finish()])

    return {"`pulse now`, with a model's turn": _after(news, "now"), "`pulse fix`, to a proof": _after(fault, "fix")}


@contextmanager
def seated_model() -> Iterator[ScriptedModel]:
    with ScriptedModel() as model:
        seat = {"PULSE_MODEL": "openai-chat:scripted", "OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": model.key}
        with mock.patch.dict(os.environ, seat):
            yield model


if __name__ == "__main__":
    if sys.argv[1:2] not in (["reads"], ["writes"], ["flows"], ["model"], ["services"]):
        sys.exit(__doc__)
    main(sys.argv[1])
