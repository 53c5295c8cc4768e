"""Applying an owner's answer: at once, at most once, and only to what they were shown."""

from prefect import flow
from prefect.client.schemas import State
from prefect.states import Completed, Failed

from prefect_pulse.errors import InputError, PulseError
from prefect_pulse.flows.executor import execute
from prefect_pulse.ledger import decisions, leases, recovery, repairs, work_items, workflows
from prefect_pulse.ledger.database import writing
from prefect_pulse.ledger.tables import Decision, DecisionState
from prefect_pulse.policy.actions import Action, CallTool, MarkDeployed, RunSteps, SetRule
from prefect_pulse.tasks import files
from prefect_pulse.tasks.binding import as_it_stands, still_holds
from prefect_pulse.tasks.liveness import alive
from prefect_pulse.tasks.progress import say
from prefect_pulse.wording import clip
from prefect_pulse.workflow.deployments import ANSWER
from prefect_pulse.workflow.folder import Workflow

MAX_OUTCOME = 1000


class _CutOff(PulseError):
    """An error that may have come after the action took effect."""


@flow(name=ANSWER, flow_run_name="Answer to {decision}", persist_result=False)
def apply_answer(decision: str) -> State[None]:
    """Takes only the decision's id. The answer itself is in the ledger, where only the owner can put it."""
    row = decisions.get(decision)
    with alive(), leases.held(leases.own_lease("answer")) as holder:
        if not decisions.begin_applying(row, holder):
            return Completed(name="Skipped", message=f"{row.ref} has no answer to apply.")
        try:
            # One turn on the folder covers the check and the action, so no run can change a draft between them.
            with files.turn_on(row.workflow_id):
                _apply(decisions.get(decision), workflows.open_by_id(row.workflow_id))
        except PulseError as error:
            recovery.leave_unapplied(row, str(error), did_nothing=not isinstance(error, _CutOff))
    row = decisions.get(decision)
    return (Completed if row.state in ("applied", "withdrawn") else Failed)(message=row.outcome)


def ask_again(decision: Decision, workflow: Workflow, why: str) -> None:
    try:
        question, binding = as_it_stands(decision.question, workflow)
    except InputError as gone:
        _settle(decision, workflow, "withdrawn", f"It no longer applies. {gone}")
        return
    with writing():
        work_items.follow_answer(decision, workflow.today(), decisions.ask_again(decision, why, question, binding))


def _apply(decision: Decision, workflow: Workflow) -> None:
    """An owner who has deployed a patch has changed the files that they were shown, as they were meant to."""
    action = decision.chosen.action
    if action is None:
        _settle(decision, workflow, "applied", "Noted.")
    elif not isinstance(action, MarkDeployed) and not still_holds(decision.question, decision.binding, workflow):
        ask_again(decision, workflow, "What you were shown has changed, so nothing was done.")
    else:
        say(f"Applying {decision.ref}…")
        _carry_out(action.with_note(decision.note) if isinstance(action, SetRule) else action, decision, workflow)


def _carry_out(action: Action, decision: Decision, workflow: Workflow) -> None:
    """An error may come after a send, as when the disk is full. The owner must know that before they say yes again."""
    try:
        outcome = execute(action, workflow, None)
        said = " ".join([outcome.text, *outcome.files])
        _settle(decision, workflow, "failed" if outcome.went_wrong else "applied", said)
    except PulseError as error:
        if isinstance(action, RunSteps | CallTool) and not isinstance(error, InputError):
            raise _CutOff(f"{recovery.CUT_OFF} {error}") from None
        raise


def _settle(decision: Decision, workflow: Workflow, state: DecisionState, outcome: str) -> None:
    with writing():
        decisions.settle(decision, state, clip(outcome, MAX_OUTCOME))
        work_items.follow_answer(decisions.get(decision.ref), workflow.today())
        repairs.follow_answer(decisions.get(decision.ref))
