"""Putting a workflow's deployments in a Prefect work pool, and taking them out. Only Prefect records which."""

from contextlib import suppress
from dataclasses import dataclass

from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.actions import DeploymentUpdate, WorkPoolCreate
from prefect.client.schemas.responses import DeploymentResponse
from prefect.exceptions import ObjectAlreadyExists, ObjectNotFound
from prefect.workers.process import ProcessWorker

from prefect_pulse import clock
from prefect_pulse.deployments.deploy import read_all
from prefect_pulse.deployments.reconcile import register
from prefect_pulse.deployments.waiting_runs import requeue
from prefect_pulse.errors import InputError
from prefect_pulse.ledger import leases, whereabouts
from prefect_pulse.tasks.prefect_api import flow_runs
from prefect_pulse.tasks.timer import schedule_runs
from prefect_pulse.workflow.deployments import REVIEWS, FlowName

SLOTS = 5
"""The limit that a new queue gets, as a runner has. One that the owner has changed is kept."""


@dataclass(frozen=True)
class Place:
    """A pool, and a name for the machines in it that have the same folders."""

    pool: str
    name: str

    @property
    def queues(self) -> tuple[str, str]:
        """Two, so that no normal run waits behind reviews."""
        return f"{self.name}-runs", f"{self.name}-reviews"

    def queue_of(self, flow: FlowName) -> str:
        return self.queues[flow in REVIEWS]


def prepare(place: Place) -> None:
    """Creates the pool and the queues, where they are lacking."""
    with get_client(sync_client=True) as client:
        try:
            kind = client.read_work_pool(place.pool).type
        except ObjectNotFound:
            kind, template = ProcessWorker.type, ProcessWorker.get_default_base_job_template()
            with suppress(ObjectAlreadyExists):
                client.create_work_pool(WorkPoolCreate(name=place.pool, type=kind, base_job_template=template))
        if kind != ProcessWorker.type:
            raise InputError(
                f'The work pool "{place.pool}" is of type {kind}. A workflow needs its folder: name a process pool.'
            )
        for queue in place.queues:
            with suppress(ObjectAlreadyExists):
                client.create_work_queue(queue, concurrency_limit=SLOTS, work_pool_name=place.pool)


def assign(workflow_id: str, place: Place | None) -> None:
    """With no place, the runners of `pulse serve` have the workflow again."""
    whereabouts.bring_here(workflow_id)
    deployed = register(workflow_id)
    with get_client(sync_client=True) as client, leases.held(leases.deploy_lease(workflow_id)):
        for flow, deployment in read_all(client, deployed).items():
            _move(client, deployment, *((place.pool, place.queue_of(flow)) if place else (None, None)))
    whereabouts.note_redeployed(workflow_id)


def _move(client: SyncPrefectClient, deployment: DeploymentResponse, pool: str | None, queue: str | None) -> None:
    if (deployment.work_pool_name, deployment.work_queue_name) != (pool, queue):
        since = clock.now()
        client.update_deployment(deployment.id, DeploymentUpdate(work_pool_name=pool, work_queue_name=queue))
        schedule_runs(client, deployment.id, since)
    # A run keeps the queue that it was made for, where nothing may look any more.
    for run in flow_runs(client, deployment_id={"any_": [deployment.id]}, state={"type": {"any_": ["SCHEDULED"]}}):
        if (run.work_pool_name, run.work_queue_name) != (pool, queue):
            requeue(client, run)
