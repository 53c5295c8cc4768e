"""A flow run cannot change its queue. So one that waits is withdrawn, and a copy with the same key takes its place."""

import time

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.objects import FlowRun, StateType
from prefect.client.schemas.responses import SetStateStatus
from prefect.exceptions import ObjectNotFound
from prefect.states import Pending, Scheduled

from prefect_pulse.errors import PulseError
from prefect_pulse.tasks.prefect_api import flow_runs

COPIED_WITHIN_SECONDS = 10


def withdraw(client: SyncPrefectClient, run: FlowRun) -> bool:
    """Prefect lets only one make a run Pending, so a worker that takes it at this very moment keeps it."""
    try:
        if client.read_flow_run(run.id).state_type != StateType.SCHEDULED:
            return False  # Prefect would make one that has failed Pending too, and then it would run twice.
        if is_ours := client.set_flow_run_state(run.id, Pending()).status == SetStateStatus.ACCEPT:
            client.delete_flow_run(run.id)
    except ObjectNotFound:
        return False
    return is_ours


def requeue(client: SyncPrefectClient, run: FlowRun) -> None:
    """Into the queue that its deployment has now, unless something has taken it."""
    if run.deployment_id and withdraw(client, run):
        client.create_flow_run_from_deployment(
            run.deployment_id,
            name=run.name,
            parameters=run.parameters,
            state=Scheduled(scheduled_time=run.next_scheduled_start_time or run.expected_start_time),
            tags=run.tags,
            job_variables=run.job_variables,
            idempotency_key=run.idempotency_key,
            parent_task_run_id=run.parent_task_run_id,
        )


def follow(client: SyncPrefectClient, run: FlowRun) -> FlowRun:
    """The run as it is now, or its copy. It needs an idempotency key."""
    try:
        return client.read_flow_run(run.id)
    except ObjectNotFound:
        deadline = time.monotonic() + COPIED_WITHIN_SECONDS
    same = {"deployment_id": {"any_": [run.deployment_id]}, "idempotency_key": {"any_": [run.idempotency_key]}}
    while (copy := next(flow_runs(client, **same), None)) is None:
        if time.monotonic() > deadline:
            raise PulseError(f'The flow run "{run.name}" was deleted in Prefect. See pulse status before you retry.')
        time.sleep(0.2)
    return copy
