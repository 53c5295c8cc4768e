"""Decisions and repairs for the tests of the API, made without a pass."""

from prefect_pulse.ledger import decisions, issues, repairs
from prefect_pulse.ledger.tables import Repair
from prefect_pulse.policy.actions import Option, Question
from prefect_pulse.policy.modules import TECHNICAL
from prefect_pulse.policy.patches import Edit, Patch
from prefect_pulse.tasks.binding import as_it_stands

SEND = {"id": "send", "run": "cat issue.md >> sent", "needs": ["issue.md"], "effects": "outward"}
WORK = {"id": "work", "run": "sh work.sh", "effects": "none"}


def ask(workflow, action, title="Send the issue?"):
    options = [Option(id="approve", label="Approve", action=action), Option(id="reject", label="Reject")]
    question = Question(kind="approval", key=title, title=title, body="It is ready.", options=options)
    return decisions.ask(workflow.id, TECHNICAL, *as_it_stands(question, workflow))


def repair_in_force(workflow, step, path, old, new):
    issue = issues.raise_issue(workflow.id, TECHNICAL, f"fault/{step}", step, f"{step} fails", "")
    patch = Patch.on(workflow.folder, [Edit(path=path, old=old, new=new)])
    made = {"key": patch.key, "content": patch.model_dump(), "diff": patch.diff(workflow.folder), "proof": "replay"}
    repair = Repair(workflow_id=workflow.id, issue_id=issue.id, step=step, summary="Mended.", state="proposed", **made)
    repairs.put_in_force(repairs.add(repair))
