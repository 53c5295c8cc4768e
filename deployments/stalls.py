"""Telling the owner when what is due does not get run. The backstop would only go on waiting, or trying."""

from collections.abc import Iterable, Mapping, Sequence, Set
from datetime import datetime, timedelta
from uuid import UUID

from prefect.client.schemas.objects import FlowRun

from prefect_pulse.ledger import outbox

PATIENCE_MINUTES = 15
_ALARM, _FALSE_STARTS = "work pool", "false starts"


def stalled(queued: Iterable[FlowRun], deployments: Mapping[str, Set[UUID]], now: datetime) -> dict[str, FlowRun]:
    """For each workflow that has one, a run that has waited too long on a pool."""
    since = now - timedelta(minutes=PATIENCE_MINUTES)
    late = {
        run.deployment_id: run
        for run in queued
        # One that was made for a time long past has waited only since it was made.
        if run.work_pool_name and max(run.next_scheduled_start_time or now, run.created or now) <= since
    }
    return {name: late[it] for name, own in deployments.items() for it in sorted(own) if it in late}


def report(workflow_id: str, run: FlowRun | None) -> None:
    if run is None:
        outbox.clear_alarm(workflow_id, _ALARM)
        return
    outbox.raise_alarm(
        workflow_id,
        _ALARM,
        f"A run has waited over {PATIENCE_MINUTES} minutes in the queue {run.work_queue_name} of the work pool "
        f"{run.work_pool_name}. Start a worker for that queue, or see in Prefect whether it is paused or full.",
    )


def report_false_starts(workflow_id: str, overdue: Sequence[Sequence[FlowRun]]) -> None:
    """A flow run that dies before it reaches the ledger can tell no one. The alarm stands until nothing is overdue."""
    if not overdue:
        outbox.clear_alarm(workflow_id, _FALSE_STARTS)
    elif len(failed := max(overdue, key=len)) > 1:
        outbox.raise_alarm(
            workflow_id,
            _FALSE_STARTS,
            f'Flow runs fail before they begin their work. Read the log of "{failed[-1].name}" in Prefect. '
            "A worker needs Pulse installed, the workflow's folder, and the same variables as pulse serve.",
        )
