"""Deleting Pulse's old flow runs from an owner's server. The embedded server prunes itself."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import timedelta
from functools import cache, partial
from itertools import islice
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.filters import ArtifactFilter, FlowRunFilter
from prefect.client.schemas.objects import TERMINAL_STATES, FlowRun
from prefect.exceptions import ObjectNotFound

from prefect_pulse import clock
from prefect_pulse.errors import InputError
from prefect_pulse.ledger import decisions
from prefect_pulse.settings import settings
from prefect_pulse.tasks.prefect_api import PAGE, PULSE_FLOWS, flow_runs, pages

MOST_AT_A_TIME = 300
"""A service that is told to stop waits for these."""
_APPLIED_WITHIN = timedelta(hours=1)


def prune(workflow_ids: Collection[str], deployments: Collection[UUID]) -> None:
    """Only runs of Pulse's flows for these workflows, each with its subflows, logs and artifacts."""
    with get_client(sync_client=True) as client:
        exists = cache(partial(_exists, client))

        def is_own(run: FlowRun) -> bool:
            # A command's own run has no deployment, and an old run's may have been deleted since.
            if run.deployment_id in deployments or str(run.parameters.get("workflow")) in workflow_ids:
                return True
            return not exists(run.deployment_id) and _answered_for(run) in workflow_ids

        for run in list(islice(filter(is_own, _old_runs(client)), MOST_AT_A_TIME)):
            _delete(client, run)


def _exists(client: SyncPrefectClient, deployment_id: UUID | None) -> bool:
    with suppress(ObjectNotFound):
        return bool(deployment_id and client.read_deployment(deployment_id))
    return False


def _answered_for(run: FlowRun) -> str | None:
    """An answer's run names only a decision. Another ledger's may have that number, but was not answered just then."""
    try:
        decision = decisions.get(str(run.parameters.get("decision")))
    except InputError:
        return None
    delay = run.created - decision.answered_at if run.created and decision.answered_at else None
    return decision.workflow_id if delay is not None and abs(delay) < _APPLIED_WITHIN else None


def _old_runs(client: SyncPrefectClient) -> Iterator[FlowRun]:
    cutoff = clock.now() - timedelta(days=settings().keep_flow_runs_days)
    # By the time that it was meant for, since a run that never started may have no end time.
    conditions = {"state": {"type": {"any_": list(TERMINAL_STATES)}}, "expected_start_time": {"before_": cutoff}}
    old = FlowRunFilter.model_validate(conditions)
    return pages(lambda at: client.read_flow_runs(flow_filter=PULSE_FLOWS, flow_run_filter=old, limit=PAGE, offset=at))


def _delete(client: SyncPrefectClient, run: FlowRun) -> None:
    """The run goes last, so that what a failure leaves is found again. Prefect deletes its logs, but no artifact."""
    for child in flow_runs(client, parent_flow_run_id={"any_": [run.id]}, deployment_id={"is_null_": True}):
        _delete(client, child)
    made = ArtifactFilter.model_validate({"flow_run_id": {"any_": [run.id]}})
    with suppress(ObjectNotFound):  # Another service got there first.
        for artifact in client.read_artifacts(artifact_filter=made):
            client.delete_artifact(artifact.id)
        client.delete_flow_run(run.id)
