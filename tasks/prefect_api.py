"""Reading from Prefect's API, which gives one page at a time."""

import re
from collections.abc import Callable, Iterator
from itertools import count
from typing import TypeVar

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowFilter, FlowRunFilter, LogFilter
from prefect.client.schemas.objects import FlowRun, Log
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.sorting import FlowRunSort, LogSort
from prefect.exceptions import ObjectNotFound

from prefect_pulse import clock
from prefect_pulse.workflow.deployments import FLOWS

PAGE = 200
"""The most that Prefect's API returns at once."""

PULSE_FLOWS = FlowFilter.model_validate({"name": {"any_": list(FLOWS)}})

_ENGINE_FRAME = re.compile(r'^  File "[^"\n]*-packages/prefect/.*\n(?:    .*\n)*', re.MULTILINE)

T = TypeVar("T")


def pages(read: Callable[[int], list[T]]) -> Iterator[T]:
    """Everything that `read(offset)` has to give."""
    for offset in count(0, PAGE):
        page = read(offset)
        yield from page
        if len(page) < PAGE:
            return


def flow_runs(client: SyncPrefectClient, **conditions: object) -> Iterator[FlowRun]:
    """Flow runs, oldest first. The conditions are those of Prefect's FlowRunFilter."""
    # Pages go by id: Prefect breaks no ties, so by time it could give a run twice, or never.
    where, order = FlowRunFilter.model_validate(conditions), FlowRunSort.ID_DESC
    found = pages(lambda offset: client.read_flow_runs(flow_run_filter=where, sort=order, limit=PAGE, offset=offset))
    return iter(sorted(found, key=lambda run: run.expected_start_time or run.created or clock.now()))


def with_subflows(client: SyncPrefectClient, run: FlowRun) -> Iterator[FlowRun]:
    """The subflows come first."""
    for child in flow_runs(client, parent_flow_run_id={"any_": [run.id]}):
        yield from with_subflows(client, child)
    yield run


def logs_of(client: SyncPrefectClient, run: FlowRun) -> Iterator[Log]:
    """With Prefect's own frames left out of tracebacks, where they would crowd out the owner's."""
    own = LogFilter.model_validate({"flow_run_id": {"any_": [run.id]}})
    for log in pages(lambda offset: client.read_logs(own, limit=PAGE, offset=offset, sort=LogSort.TIMESTAMP_ASC)):
        yield log.model_copy(update={"message": _ENGINE_FRAME.sub("", log.message)})


def named(client: SyncPrefectClient, name: str) -> DeploymentResponse | None:
    try:
        return client.read_deployment_by_name(name)
    except ObjectNotFound:
        return None


def has_ended(run: FlowRun) -> bool:
    return run.state is not None and run.state.is_final()
