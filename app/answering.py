"""The two halves of an owner's answer: writing it in the ledger, and seeing it applied."""

import time

from prefect_pulse.app.amending import Amendment, amend
from prefect_pulse.deployments.launch import is_served, launch
from prefect_pulse.ledger import decisions, recovery
from prefect_pulse.ledger.tables import Decision, DecisionState
from prefect_pulse.policy.actions import SetRule
from prefect_pulse.tasks import edits
from prefect_pulse.tasks.secrets import Secrets
from prefect_pulse.workflow.deployments import ANSWER
from prefect_pulse.workflow.folder import Workflow

TRIGGER_PATIENCE_SECONDS = 8
"""While `pulse serve` is up, a trigger applies an answer. If none has begun by then, the command does."""


def write_answer(
    decision: Decision, workflow: Workflow, option: str, note: str | None, amendment: Amendment | None
) -> Decision:
    note = Secrets(workflow).redact(note) if note else None
    action = decision.option(option).action
    if decision.state == "open" and isinstance(action, SetRule) and action.how == "reword" and note:
        edits.edited_soul(workflow, action.with_note(note))  # refuses wording that could not be saved
    if amendment:
        decisions.check_note(decision.option(option), note)  # before anything is written
        amend(decision, option, amendment, workflow)
    return decisions.answer(decision.ref, option, note)


def see_applied(ref: str, workflow: Workflow) -> None:
    if not (is_served(workflow) and _leaves(ref, "answered", TRIGGER_PATIENCE_SECONDS)):
        launch(ANSWER, workflow, decision=ref)
    while not _leaves(ref, "applying", seconds=1):
        recovery.sweep(workflow.id)


def _leaves(ref: str, state: DecisionState, seconds: float) -> bool:
    """Whether the decision moves on from a state within this time."""
    deadline = time.monotonic() + seconds
    while (stays := decisions.get(ref).state == state) and time.monotonic() < deadline:
        time.sleep(0.1)
    return not stays
