"""Keeping Prefect's picture of Pulse's own flow runs true: cancelled means stopped, and dead means Crashed."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import lru_cache
from uuid import UUID

import httpx
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.filters import FlowFilter, FlowRunFilter, TaskRunFilter
from prefect.context import FlowRunContext
from prefect.exceptions import ObjectNotFound
from prefect.runtime import flow_run
from prefect.states import Crashed

from prefect_pulse import clock
from prefect_pulse.errors import Cancelled
from prefect_pulse.ledger import leases
from prefect_pulse.policy.modules import SUBFLOWS
from prefect_pulse.tasks.prefect_api import has_ended, with_subflows
from prefect_pulse.workflow.deployments import FLOWS

STARTING = timedelta(minutes=2)
"""A flow run that shows no sign of life for this long after it was taken has lost its runner."""

_LEASE = "flow/"
_LAST_EVENTS = timedelta(seconds=30)
"""Time enough for the server to take in the events of a flow run that has ended."""
_OURS = FlowFilter.model_validate({"name": {"any_": [*FLOWS, *SUBFLOWS.values()]}})


@contextmanager
def alive() -> Iterator[str]:
    """Holds a lease for the life of the current flow run, so that its death can be seen. Gives its id."""
    run_id = str(flow_run.get_id())
    with leases.held(_LEASE + run_id):
        yield run_id


def is_alive(run_id: UUID) -> bool:
    return leases.live(f"{_LEASE}{run_id}") is not None


def stop_if_cancelled() -> None:
    """Asked before each module, step and tool call, since a runner takes a moment to end a cancelled process."""
    if leases.any_lost():
        raise Cancelled
    context = FlowRunContext.get()
    if context is None or not flow_run.get_id():
        return
    for run_id in _with_root(str(flow_run.get_id())):
        assert isinstance(context.client, SyncPrefectClient), "Pulse's flows are synchronous"
        state = context.client.read_flow_run(UUID(run_id)).state
        if state and (state.is_cancelling() or state.is_cancelled()):
            raise Cancelled


@lru_cache(maxsize=16)
def _with_root(current_run_id: str) -> frozenset[str]:
    """Finding the root takes several API calls, and it never changes."""
    return frozenset(filter(None, (current_run_id, flow_run.get_root_flow_run_id())))


def was_stopped(error: BaseException) -> bool:
    """Whether the owner is behind this error, by Ctrl-C or by Cancel in Prefect, which arrives as a signal."""
    try:
        stop_if_cancelled()
    except Cancelled:
        return True
    except httpx.HTTPError:
        pass
    return isinstance(error, Cancelled | KeyboardInterrupt)


def bury_the_dead() -> None:
    """Prefect leaves a killed flow's subflows Running, and the flow too when its runner died with it."""
    for lease in leases.all_dead():
        if lease.name.startswith(_LEASE):
            bury(UUID(lease.name.removeprefix(_LEASE)))
        leases.release_if_dead(lease.name)


def bury(run_id: UUID) -> None:
    with get_client(sync_client=True) as client, suppress(ObjectNotFound):
        for run in with_subflows(client, client.read_flow_run(run_id)):
            if not has_ended(run):
                client.set_flow_run_state(run.id, Crashed(message="Its process died."), force=True)


def bury_tasks() -> None:
    """A task tells Prefect its state by events. It stays Running if it is killed, or the server is before the last."""
    unfinished = TaskRunFilter.model_validate({"state": {"type": {"any_": ["PENDING", "RUNNING"]}}})
    crashed, over = {"state": {"type": {"any_": ["CRASHED"]}}}, {"end_time": {"before_": clock.now() - _LAST_EVENTS}}
    with get_client(sync_client=True) as client:
        for its_flow in map(FlowRunFilter.model_validate, (crashed, over)):
            for task in client.read_task_runs(flow_filter=_OURS, flow_run_filter=its_flow, task_run_filter=unfinished):
                client.set_task_run_state(task.id, Crashed(message="Prefect never heard how it ended."), force=True)
