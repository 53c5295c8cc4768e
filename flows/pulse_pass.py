"""A pass: the Gate, the four modules in order, and the report."""

from contextlib import suppress

import httpx
from prefect import flow
from prefect.client.schemas import State

from prefect_pulse import clock
from prefect_pulse.flows.architecture.flow import architecture
from prefect_pulse.flows.goal_work.flow import goal_work
from prefect_pulse.flows.passing import close_pass, ending_in_any_case, open_pass, skipped, state_of, turn_to_review
from prefect_pulse.flows.plan_drift.flow import plan_drift
from prefect_pulse.flows.technical.flow import technical
from prefect_pulse.ledger import leases, passes, timer, workflows
from prefect_pulse.policy.modules import Module
from prefect_pulse.policy.redaction import Redactor
from prefect_pulse.tasks.liveness import stop_if_cancelled
from prefect_pulse.tasks.progress import log
from prefect_pulse.tasks.timer import passes_are_paused, sync_timer
from prefect_pulse.workflow.deployments import PASS


@flow(name=PASS, flow_run_name="{workflow}: pass", persist_result=False)
def pulse_pass(workflow: str, module: Module | None = None, automatic: bool = False, request: str = "") -> State[None]:
    """Looks after one workflow. As it stands, this is Run now.

    Args:
        workflow: The workflow's id.
        module: Run this one alone, whether or not it is due.
        automatic: Run only if the timer is due, as the schedule and the triggers do.
        request: File a fast request with this reason. It pulls the timer earlier, within the daily guard.
    """
    log(f"Pulse is looking at {workflow}.")
    block = workflows.pulse_block(workflow)
    if not block.enabled:
        return skipped("Pulse is off for this workflow.")
    if request:
        timer.request_early(workflow, Redactor()(request))
    automatic = automatic or bool(request)
    if automatic and passes_are_paused(workflow):
        return skipped("Its schedule is paused in Prefect.")
    if automatic and leases.stays_held(leases.review_lease(workflow)):
        return skipped("Another pass is under way. If one is still due after it, it runs then.")
    try:
        with turn_to_review(workflow) as row:
            if not automatic:
                passes.start(row, block.schedule, whole=module is None)
            elif not passes.start_if_due(row, block.schedule, clock.now()):
                return skipped("The timer is not due.")
            with ending_in_any_case(row):
                open_pass(row.id, module)
                for review in (plan_drift, goal_work, architecture, technical):
                    review(workflow, row.id, return_state=True)
                    stop_if_cancelled()
                close_pass(row.id)
    finally:
        with suppress(httpx.HTTPError):  # The ledger has the time, and reconcile will tell Prefect.
            sync_timer(workflow)
    return state_of(row)
