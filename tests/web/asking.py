"""Decisions for the tests of the API, asked without a pass."""

from prefect_pulse.ledger import decisions
from prefect_pulse.policy.actions import Option, Question
from prefect_pulse.policy.modules import TECHNICAL
from prefect_pulse.tasks.binding import as_it_stands

SEND = {"id": "send", "run": "cat issue.md >> sent", "needs": ["issue.md"], "effects": "outward"}


def ask(workflow, action, title="Send the issue?"):
    options = [Option(id="approve", label="Approve", action=action), Option(id="reject", label="Reject")]
    question = Question(kind="approval", key=title, title=title, body="It is ready.", options=options)
    return decisions.ask(workflow.id, TECHNICAL, *as_it_stands(question, workflow))
