"""A deployment step: one of the owner's own Prefect deployments."""

import logging
import re
import time
from collections.abc import Iterator

from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.objects import FlowRun
from prefect.exceptions import PrefectHTTPStatusError
from prefect.states import Cancelled, Cancelling

from prefect_pulse.errors import InputError
from prefect_pulse.ledger import outbox
from prefect_pulse.policy.redaction import Redactor
from prefect_pulse.tasks.liveness import stop_if_cancelled
from prefect_pulse.tasks.prefect_api import has_ended, logs_of, named, with_subflows
from prefect_pulse.tasks.steps.evidence import Evidence
from prefect_pulse.tasks.steps.setting import Setting
from prefect_pulse.wording import duration
from prefect_pulse.workflow.folder import Workflow
from prefect_pulse.workflow.plan import Step

STARTED_BY_PULSE = "pulse-step"
"""A tag, so that the watch does not record the run a second time."""
POLL_SECONDS = 1
LOG_DELAY_SECONDS = 3
"""A flow sends its log in batches, so the last lines arrive after its final state."""

# Prefect's summary of a failure comes last and names no place. The traceback before it says more.
_SUMMARY = re.compile(r"Finished in state |Process (for flow run .* )?exited")


def run_deployment(step: Step, setting: Setting, evidence: Evidence) -> str | None:
    limit = step.timeout.total_seconds()
    deadline = time.monotonic() + limit
    with get_client(sync_client=True) as client:
        run = _start(client, step, setting)
        try:
            while not has_ended(run) and time.monotonic() < deadline:
                time.sleep(POLL_SECONDS)
                stop_if_cancelled()
                run = client.read_flow_run(run.id)
        finally:
            if not has_ended(run):
                stopping = Cancelled if run.state and run.state.is_scheduled() else Cancelling
                client.set_flow_run_state(run.id, stopping(message="Pulse stopped this run."))
        trouble = read_run(client, setting.workflow, step, run, evidence)
    return trouble if has_ended(run) else f"was stopped at its time limit of {duration(limit)}"


def read_run(client: SyncPrefectClient, workflow: Workflow, step: Step, run: FlowRun, evidence: Evidence) -> str | None:
    """Feeds a run's log to `evidence`, and returns what went wrong. A subflow's lines are under its own run."""
    assert run.state
    time.sleep(min(max(0, run.state.timestamp.timestamp() + LOG_DELAY_SECONDS - time.time()), LOG_DELAY_SECONDS))
    family = list(with_subflows(client, run))
    hide = Redactor(
        text for member in family for text in _texts_in(member.parameters) if text not in step.params.values()
    )
    lines = 0
    for member in family:
        for log in logs_of(client, member):
            lines += 1
            if not _SUMMARY.match(log.message):
                evidence.feed(f"{'ERROR ' if log.level >= logging.ERROR else ''}{hide(log.message)}\n".encode())
    if run.state.is_crashed() or (not lines and not run.state.is_completed()):
        evidence.feed(f"ERROR {hide(run.state.message or '')}\n".encode())
    if run.run_count:  # One that never started has nothing to log.
        unseen = (
            f"Pulse cannot see the logs of {step.deployment}, only how its runs end. Turn on its logging to the API."
        )
        outbox.set_alarms(workflow.id, f"logs/{step.id}/", {} if lines else {f"logs/{step.id}/": unseen})
    return None if run.state.is_completed() else f"ended as {run.state.name} in Prefect"


def missing_deployments(workflow: Workflow) -> set[str]:
    if not (names := {step.deployment for step in workflow.plan.steps if step.deployment}):
        return set()
    with get_client(sync_client=True) as client:
        return {name for name in names if named(client, name) is None}


def _start(client: SyncPrefectClient, step: Step, setting: Setting) -> FlowRun:
    deployment = named(client, step.deployment or "")
    if deployment is None:
        raise InputError(f"Prefect has no deployment {step.deployment}")
    try:
        parameters = setting.params_of(step)
        return client.create_flow_run_from_deployment(deployment.id, parameters=parameters, tags=[STARTED_BY_PULSE])
    except PrefectHTTPStatusError as error:
        status = error.response.status_code
        raise InputError(f"Prefect did not start {step.deployment} ({status}). Check the step's params.") from None


def _texts_in(value: object) -> Iterator[str]:
    """The values of a flow's parameters, which may be anything of the owner's, and so are never kept."""
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(part)
    elif isinstance(value, str | int) and len(str(value)) >= 6:
        yield str(value)
