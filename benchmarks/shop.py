"""The workflow that is timed, and the situations that a command or a flow needs to find it in.

It is nothing like the demo: ten steps that run three times a day, twenty labels a day, and a fault every day.
"""

import json
from datetime import timedelta
from pathlib import Path
from uuid import uuid4

from sqlmodel import col, select

from prefect_pulse.app import editing
from prefect_pulse.ledger import decisions, improvements, issues, repairs, reviews, runs, triage, work_items, workflows
from prefect_pulse.ledger.database import writing
from prefect_pulse.ledger.tables import Issue, Pass, Repair, Run, WorkItem
from prefect_pulse.policy.actions import Option, Question, RunSteps
from prefect_pulse.policy.fix_limit import MOST_IN_A_DAY
from prefect_pulse.policy.gate import ARCHITECTURE_EVERY
from prefect_pulse.policy.modules import ARCHITECTURE, GOAL_WORK
from prefect_pulse.policy.patches import Edit, Patch
from prefect_pulse.policy.runs import RunVerdict
from prefect_pulse.policy.statistics import ENOUGH_RUNS
from prefect_pulse.tasks.binding import as_it_stands
from prefect_pulse.tasks.inspection import fingerprint, inspect
from prefect_pulse.tasks.secrets import Secrets
from prefect_pulse.tasks.steps.setting import Setting
from prefect_pulse.tasks.steps.step import perform
from prefect_pulse.workflow.folder import Workflow

COLLECT = """\
import json

with open("feed.json") as feed:
    prices = [item["price"] for item in json.load(feed)]
with open("out/prices.json", "w") as out:
    json.dump(prices, out)
"""
SEND = "cat out/prices.json out/list*.txt\n"
RULE = "Offer no discount over a tenth."
SOUL = f"## Goals\n\n### Primary\n\n- 900 orders a day.\n\n## Rules\n\n- [choice] {RULE} (user request, 2026-01-05)\n"
STEPS = [
    {"id": "collect", "run": "python collect.py", "needs": ["feed.json"], "outputs": ["out/prices.json"]},
    *({"id": f"list{it}", "run": f"date > out/list{it}.txt", "outputs": [f"out/list{it}.txt"]} for it in range(8)),
    {"id": "send", "run": "sh send.sh", "needs": ["out/prices.json"], "effects": "outward"},
]


def lay_out(folder: Path) -> Workflow:
    """The folder's name is its id."""
    metric = {"id": "orders", "role": "primary", "kind": "flow", "target": 900}
    config = {"id": folder.name, "metrics": [metric], "backup": {"enabled": False}}  # benchmarks.sizes times that.
    (folder / "out").mkdir(parents=True)
    (folder / "workflow.json").write_text(json.dumps(config, indent=2))
    routes = {"all": [it["id"] for it in STEPS], "lists": ["list0", "list1"]}
    plan = {"steps": [{"effects": "none"} | it for it in STEPS], "routes": routes}
    (folder / "plan.json").write_text(json.dumps(plan, indent=2))
    (folder / "send.sh").write_text(SEND)
    (folder / "soul.md").write_text(SOUL)
    (folder / "out/prices.json").write_text("[12, 30, 18]")
    (folder / "feed.json").touch()
    (folder / "collect.py").write_text(COLLECT)
    return settle(workflows.open_workflow(str(folder)))


def settle(shop: Workflow, code: str = COLLECT) -> Workflow:
    """Ends whatever situation it was in. Nothing is broken or waiting, and a fix run may start."""
    (shop.folder / "collect.py").write_text(code)
    _serve(shop, "price")
    workflows.mark_reviewed(shop.id, inspect(shop).marks)
    with writing() as session:
        triage.file_bad_runs(shop.id)
        for repair in repairs.being_watched(shop.id):
            repairs.move(repair, "dropped")
        for issue in issues.open_issues(shop.id):
            issues.close(issues.Ending(issue.id, "not_a_problem", "It is over."))
        for decision in decisions.in_state(shop.id, "open"):
            decisions.withdraw(shop.id, decision.key, "It is over.")
        fix_runs = select(Pass).filter_by(workflow_id=shop.id, kind="fix").order_by(col(Pass.id).desc())
        for row in session.exec(fix_runs.limit(MOST_IN_A_DAY)):
            row.started_at -= timedelta(days=2)
    return shop


def ask(shop: Workflow) -> str:
    """A decision, whose yes runs a step."""
    send = Option(id="approve", label="Send", action=RunSteps(steps=["send"], purpose="late"))
    options = [send, Option(id="reject", label="Leave it")]
    question = Question(kind="approval", key=uuid4().hex, title="Send it?", body="It is ready.", options=options)
    return decisions.ask(shop.id, GOAL_WORK, *as_it_stands(question, settle(shop))).ref


def change(shop: Workflow) -> str:
    """A change to the files, which can be undone."""
    made = editing.set_settings(workflows.open_by_id(shop.id), per_pass_usd=1 + uuid4().int % 10**6 / 10**6)
    assert made
    return made.ref


def finish_an_item(shop: Workflow) -> None:
    """Its verdict is due."""
    item = WorkItem(workflow_id=shop.id, title="Free postage", status="done", metric="orders")
    with writing() as session:
        work_items.mark_done(item, shop.today() - timedelta(days=30))
        session.add(item)


def edit_a_step(shop: Workflow) -> None:
    (shop.folder / "send.sh").write_text(f"{SEND}# {uuid4().hex}\n")


def slow_down(shop: Workflow) -> None:
    """One step takes most of a run, and Architecture is due and has never seen that."""
    with writing():
        for step, seconds in [("list6", 1), ("list7", 300)] * ENOUGH_RUNS:
            run = Run(workflow_id=shop.id, origin="owner")
            runs.record_whole(shop, step, "", runs.StepResult(RunVerdict("ok"), seconds=seconds), run)
        for waiting in improvements.pending(shop.id):
            improvements.close(improvements.Closing(waiting, "withdrawn"))
        if last := reviews.last_completed(shop.id, ARCHITECTURE):
            last.started_at -= ARCHITECTURE_EVERY


def break_down(shop: Workflow) -> tuple[Issue, Edit]:
    """The feed renames a field, and a run fails. Gives its issue, and the edit that mends it."""
    field, step = f"cost_{uuid4().hex[:6]}", shop.plan.step("collect")
    _serve(settle(shop, f"{COLLECT}# {field}\n"), field)  # With the same code, it would be taken for flaky.
    setting = Setting(shop, Run(workflow_id=shop.id, origin="owner"), shop.folder, Secrets(shop), {})
    runs.record_whole(shop, step.id, fingerprint(shop, step), perform(step, setting), setting.run)
    with writing():
        triage.file_bad_runs(shop.id)
        [issue] = issues.open_issues(shop.id)
        issue.tries = 0
    either = f'(item["price"] if "price" in item else item["{field}"])'
    return issue, Edit(path="collect.py", old='item["price"]', new=either)


def repair_in_force(shop: Workflow) -> Repair:
    issue, edit = break_down(shop)
    patch = Patch.on(shop.folder, [edit])
    made = {"key": patch.key, "content": patch.model_dump(), "diff": patch.diff(shop.folder), "proof": "replay"}
    row = Repair(
        workflow_id=shop.id, issue_id=issue.id, step="collect", summary="Either name.", state="proposed", **made
    )
    repairs.put_in_force(repairs.add(row))
    return row


def _serve(shop: Workflow, field: str) -> None:
    (shop.folder / "feed.json").write_text(json.dumps([{field: price} for price in (12, 30, 18)]))
