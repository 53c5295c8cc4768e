"""Telling the owner when a work pool takes no runs. To the backstop, a run that waits there is on its way."""

from collections.abc import Iterable, Mapping, Set
from datetime import datetime, timedelta
from uuid import UUID

from prefect.client.schemas.objects import FlowRun

from prefect_pulse.ledger import outbox

PATIENCE_MINUTES = 15
_ALARM = "work pool"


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
