"""What a pass and a fix run share: their turn, the Gate, the report, and an ending whatever happens."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import httpx
from prefect import task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas import State
from prefect.states import Cancelled as CancelledState
from prefect.states import Completed, Failed

from prefect_pulse import clock
from prefect_pulse.errors import Cancelled, PulseError
from prefect_pulse.flows import seat
from prefect_pulse.ledger import backlog, changes, decisions, health, leases, outbox, passes, recovery, workflows
from prefect_pulse.ledger.database import writing
from prefect_pulse.ledger.tables import Pass
from prefect_pulse.ledger.views import summary
from prefect_pulse.ledger.views.outlook import outlook
from prefect_pulse.ledger.views.status import status
from prefect_pulse.policy.gate import gate
from prefect_pulse.policy.modules import TECHNICAL, TITLES, Module
from prefect_pulse.tasks import files
from prefect_pulse.tasks.inspection import inspect
from prefect_pulse.tasks.liveness import alive
from prefect_pulse.tasks.progress import log
from prefect_pulse.tasks.sampling import sample_metrics
from prefect_pulse.tasks.watching import watch
from prefect_pulse.workflow.folder import digest

CANCELLED = "It was cancelled."


@contextmanager
def turn_to_review(workflow_id: str) -> Iterator[Pass]:
    """One pass or fix run at a time. Gives the row that this one will have if it starts."""
    waiting = "Waiting for another pass to end."
    with alive() as flow_run_id, leases.held(leases.review_lease(workflow_id), waiting) as holder:
        recovery.sweep(workflow_id)
        if changes.unfinished(workflow_id):
            with files.turn_on(workflow_id):
                pass  # Taking a turn waits for the write, or rolls it back if its process died.
        yield Pass(workflow_id=workflow_id, holder=holder, flow_run_id=flow_run_id)


@contextmanager
def ending_in_any_case(row: Pass) -> Iterator[None]:
    try:
        yield
    except Cancelled:
        passes.fail(row, CANCELLED)
    except PulseError as error:
        passes.fail(row, str(error))
    except BaseException as error:
        passes.fail(row, f"It was stopped ({type(error).__name__}).")
        raise


def skipped(why: str) -> State[None]:
    return Completed(name="Skipped", message=why)


def state_of(row: Pass) -> State[None]:
    row = passes.get(row.id)
    if row.reason == CANCELLED:
        return CancelledState(message=row.reason)
    return (Failed if row.status == "failed" else Completed)(name=row.status.title(), message=row.reason)


@task(name="gate", task_run_name="Gate", cache_policy=NO_CACHE, persist_result=False)
def open_pass(pass_id: int, only: Module | None) -> None:
    row = passes.get(pass_id)
    workflow = workflows.open_by_id(row.workflow_id)
    backlog.reconcile(workflow.id)
    if row.kind == "pass":
        watch(workflow)
        workflows.notice_edits(workflow)
        sample_metrics(workflow)
        health.notice_goal(workflow, in_pass=True)
    evidence = passes.evidence(workflow, inspect(workflow).due, has_model=seat.is_taken())
    verdicts = gate(evidence, workflow.config.pulse.run_automatically, only, clock.now())
    verdicts = verdicts if row.kind == "pass" else {TECHNICAL: verdicts[TECHNICAL]}
    passes.record_gate(row, verdicts)
    log(
        "\n".join(
            f"{TITLES[module]} is {'due' if it.due else 'not due'}. {it.reason}" for module, it in verdicts.items()
        )
    )


@task(name="report", task_run_name="Report", cache_policy=NO_CACHE, persist_result=False)
def close_pass(pass_id: int) -> None:
    row = passes.get(pass_id)
    workflow = workflows.open_by_id(row.workflow_id)
    with writing():  # A pass that has ended has its summary, whenever a kill comes.
        row = passes.finish(row, workflow.config.pulse.schedule, outlook(workflow, row))
        seen = status(workflow, row)
        asked = [it for it in decisions.in_state(workflow.id, "open") if it.asked_at >= row.started_at]
        if seen.did_for_you or asked:  # A pass with no news sends nothing.
            title = summary.headline(len(seen.did_for_you), len(seen.needs_you))
            outbox.post_summary(workflow.id, title, summary.plain(seen, workflow.zone), since=row.started_at)
    log(summary.next_line(seen, workflow.zone))
    markdown, key = summary.markdown(seen, workflow.zone), _artifact_key(workflow.id)
    with suppress(httpx.HTTPError):  # The pass has done its work, whether or not Prefect is there to show it.
        create_markdown_artifact(markdown, key=key, description=f"Pulse summary: {row.status}")


def _artifact_key(workflow_id: str) -> str:
    """Prefect allows only a-z, 0-9 and dashes."""
    is_plain = re.fullmatch(r"[a-z0-9-]+", workflow_id)
    return f"pulse-{workflow_id if is_plain else digest(workflow_id)[:12]}"
