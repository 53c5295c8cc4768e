"""A pass: the Gate, the four modules in order, and the report."""

import re

from prefect import flow, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas import State
from prefect.runtime import flow_run
from prefect.states import Completed, Failed

from prefect_pulse import clock
from prefect_pulse.errors import PulseError
from prefect_pulse.flows.architecture import architecture
from prefect_pulse.flows.goal_work.flow import goal_work
from prefect_pulse.flows.plan_drift import plan_drift
from prefect_pulse.flows.technical import technical
from prefect_pulse.ledger import leases, passes, recovery, timer, workflows
from prefect_pulse.ledger.tables import Pass
from prefect_pulse.ledger.views import summary
from prefect_pulse.ledger.views.outlook import outlook
from prefect_pulse.ledger.views.status import status
from prefect_pulse.policy.gate import gate
from prefect_pulse.policy.modules import Module
from prefect_pulse.settings import settings
from prefect_pulse.tasks.inspection import inspect
from prefect_pulse.tasks.sampling import sample_metrics
from prefect_pulse.workflow.folder import digest


@flow(name="pulse-pass", flow_run_name="{workflow}: pass", persist_result=False)
def pulse_pass(workflow: str, module: Module | None = None) -> State[None]:
    """Looks after one workflow. With `module`, runs that one alone, whether or not it is due."""
    block = workflows.pulse_block(workflow)
    if not block.enabled:
        return Completed(name="Skipped", message="Pulse is off for this workflow.")
    with leases.held(leases.review_lease(workflow), waiting="Waiting for another pass to end.") as holder:
        recovery.sweep(workflow)
        row = passes.start(Pass(workflow_id=workflow, holder=holder, flow_run_id=flow_run.get_id()), block.schedule)
        try:
            open_pass(workflow, row.id, module)
            for review in (plan_drift, goal_work, architecture, technical):
                review(workflow, row.id, return_state=True)
            close_pass(workflow, row.id)
        except PulseError as error:
            passes.fail(row, str(error))
        except BaseException as error:
            passes.fail(row, f"It crashed ({type(error).__name__}).")
            raise
    row = passes.get(row.id)
    return (Failed if row.status == "failed" else Completed)(name=row.status.title(), message=row.reason)


@task(name="gate", task_run_name="Gate", cache_policy=NO_CACHE, persist_result=False)
def open_pass(workflow_id: str, pass_id: int, only: Module | None) -> None:
    workflow = workflows.open_by_id(workflow_id)
    if only is None:
        timer.clear_early(workflow_id)
    workflows.notice_edits(workflow)
    sample_metrics(workflow)
    evidence = passes.evidence(workflow, inspect(workflow).due, has_model=settings().model is not None)
    passes.record_gate(passes.get(pass_id), gate(evidence, workflow.config.pulse.run_automatically, only, clock.now()))


@task(name="report", task_run_name="Report", cache_policy=NO_CACHE, persist_result=False)
def close_pass(workflow_id: str, pass_id: int) -> None:
    workflow, row = workflows.open_by_id(workflow_id), passes.get(pass_id)
    row = passes.finish(row, workflow.config.pulse.schedule, outlook(workflow, row))
    create_markdown_artifact(
        summary.markdown(status(workflow, row), workflow.zone),
        key=_artifact_key(workflow_id),
        description=f"Pulse summary: {row.status}",
    )


def _artifact_key(workflow_id: str) -> str:
    """Prefect allows only a-z, 0-9 and dashes."""
    is_plain = re.fullmatch(r"[a-z0-9-]+", workflow_id)
    return f"pulse-{workflow_id if is_plain else digest(workflow_id)[:12]}"
