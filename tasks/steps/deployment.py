"""A deployment step: one of the owner's own Prefect deployments."""

import logging
import time
from collections.abc import Iterator
from itertools import count
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.filters import FlowRunFilter, LogFilter
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.sorting import LogSort
from prefect.exceptions import ObjectNotFound, PrefectHTTPStatusError
from prefect.states import Cancelling

from prefect_pulse.errors import InputError
from prefect_pulse.tasks.steps.evidence import Evidence
from prefect_pulse.tasks.steps.setting import Setting
from prefect_pulse.wording import duration
from prefect_pulse.workflow.folder import Workflow
from prefect_pulse.workflow.plan import Step

PAGE = 200
"""The most that Prefect's API returns at once."""
POLL_SECONDS = 1


def run_deployment(step: Step, setting: Setting, evidence: Evidence) -> str | None:
    assert step.deployment
    deadline = time.monotonic() + step.timeout.total_seconds()
    with get_client(sync_client=True) as client:
        try:
            deployment = client.read_deployment_by_name(step.deployment)
            run = client.create_flow_run_from_deployment(deployment.id, parameters=setting.params_of(step))
        except ObjectNotFound:
            raise InputError(f"Prefect has no deployment {step.deployment}") from None
        except PrefectHTTPStatusError as error:
            raise InputError(
                f"Prefect did not start {step.deployment} ({error.response.status_code}). Check its params."
            ) from None
        try:
            while not _has_ended(run) and time.monotonic() < deadline:
                time.sleep(POLL_SECONDS)
                run = client.read_flow_run(run.id)
        finally:
            if not _has_ended(run):
                client.set_flow_run_state(run.id, Cancelling(message="Pulse stopped this run."))
        read_logs(client, run.id, evidence)
    return (
        trouble_of(run)
        if _has_ended(run)
        else f"was stopped at its time limit of {duration(step.timeout.total_seconds())}"
    )


def missing_deployments(workflow: Workflow) -> set[str]:
    missing = set()
    for name in {step.deployment for step in workflow.plan.steps if step.deployment}:
        with get_client(sync_client=True) as client:
            try:
                client.read_deployment_by_name(name)
            except ObjectNotFound:
                missing.add(name)
    return missing


def trouble_of(run: FlowRun) -> str | None:
    assert run.state
    return None if run.state.is_completed() else f"ended as {run.state.name} in Prefect"


def read_logs(client: SyncPrefectClient, flow_run_id: UUID, evidence: Evidence) -> None:
    """A subflow's lines are filed under its own run, so those are read too."""
    for run_id in _with_subflows(client, flow_run_id):
        own = LogFilter.model_validate({"flow_run_id": {"any_": [run_id]}})
        for offset in count(0, PAGE):
            page = client.read_logs(own, limit=PAGE, offset=offset, sort=LogSort.TIMESTAMP_ASC)
            for log in page:
                evidence.feed(f"{'ERROR ' if log.level >= logging.ERROR else ''}{log.message}\n".encode())
            if len(page) < PAGE:
                break


def _with_subflows(client: SyncPrefectClient, flow_run_id: UUID) -> Iterator[UUID]:
    children = FlowRunFilter.model_validate({"parent_flow_run_id": {"any_": [flow_run_id]}})
    for offset in count(0, PAGE):
        page = client.read_flow_runs(flow_run_filter=children, limit=PAGE, offset=offset)
        for child in page:
            yield from _with_subflows(client, child.id)
        if len(page) < PAGE:
            break
    yield flow_run_id


def _has_ended(run: FlowRun) -> bool:
    return run.state is not None and run.state.is_final()
