"""A fix run: Technical alone, without waiting for a pass. It is rate-limited, and never moves the pass timer."""

from prefect import flow
from prefect.client.schemas import State
from prefect.states import Completed

from prefect_pulse.flows import seat
from prefect_pulse.flows.passing import close_pass, ending_in_any_case, open_pass, skipped, state_of, turn_to_review
from prefect_pulse.flows.technical.flow import technical
from prefect_pulse.ledger import fixes, leases, passes, recovery, workflows
from prefect_pulse.policy import gate
from prefect_pulse.policy.modules import TECHNICAL
from prefect_pulse.tasks.liveness import stop_if_cancelled
from prefect_pulse.tasks.timer import book_fix_run
from prefect_pulse.tasks.watching import watch
from prefect_pulse.wording import moment
from prefect_pulse.workflow.deployments import FIX
from prefect_pulse.workflow.folder import Workflow


@flow(name=FIX, flow_run_name="{workflow}: fix run", persist_result=False)
def fix_run(workflow: str, automatic: bool = False) -> State[None]:
    """Works on what has gone wrong. At most 3 in any 24 hours and 3 hours apart, whoever starts them.

    Args:
        workflow: The workflow's id.
        automatic: Started by a trigger, and so only for something new.
    """
    loaded = workflows.open_by_id(workflow)
    recovery.sweep(workflow)
    watch(loaded)
    if held_back := _held_back(loaded, automatic):
        return held_back
    if automatic and leases.stays_held(leases.review_lease(workflow)):
        return skipped("A pass is under way. If there is still something to fix after it, a fix run starts then.")
    with turn_to_review(workflow) as row:
        # Whoever had the turn before this may have done the work, or used the slot.
        if held_back := _held_back(loaded, automatic):
            return held_back
        fixes.claim(row)
        with ending_in_any_case(row):
            open_pass(row.id, TECHNICAL)
            technical(workflow, row.id, return_state=True)
            stop_if_cancelled()
            close_pass(row.id)
    return state_of(row)


def _held_back(workflow: Workflow, automatic: bool) -> State[None] | None:
    block = workflow.config.pulse
    if not block.enabled or (automatic and not block.run_automatically.technical_review):
        return skipped("Fix runs are off for this workflow.")
    evidence = passes.evidence(workflow, (), seat.is_taken())
    if not (fixes.is_wanted(workflow.id) if automatic else gate.technical(evidence).due):
        return skipped("There is nothing to fix.")
    if slot := fixes.slot(workflow.id):
        book_fix_run(workflow.id, automatic)
        return Completed(name="Deferred", message=f"It is early. The next slot is {moment(slot, workflow.zone)}.")
    return None
