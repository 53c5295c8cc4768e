"""Registering a workflow's four deployments. One that has not changed is left alone."""

import json
from contextlib import suppress
from importlib import import_module
from typing import Any
from uuid import UUID

from prefect import Flow
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.filters import DeploymentFilter
from prefect.client.schemas.objects import VersionInfo
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.schedules import CronSchedule
from prefect.deployments.runner import RunnerDeployment
from prefect.events import DeploymentEventTrigger
from prefect.exceptions import ObjectNotFound
from prefect.types.entrypoint import EntrypointType

from prefect_pulse import clock
from prefect_pulse.deployments import triggers
from prefect_pulse.errors import InputError
from prefect_pulse.ledger import leases, schedules
from prefect_pulse.tasks.prefect_api import flow_runs, named
from prefect_pulse.tasks.timer import OURS, Wanted, deployment_of, sync_schedules
from prefect_pulse.workflow.deployments import ANSWER, FIX, FLOWS, PASS, RUN, FlowName, run_name
from prefect_pulse.workflow.folder import Workflow, digest

Deployed = dict[FlowName, UUID]


def flow_named(name: FlowName) -> Flow[..., Any]:
    flow: Flow[..., Any] = getattr(import_module(f"prefect_pulse.flows.{FLOWS[name]}"), FLOWS[name])
    return flow


def deploy(client: SyncPrefectClient, workflow: Workflow) -> Deployed:
    run = _register(client, RUN, workflow.id, [])
    return {
        RUN: run,
        PASS: _register(client, PASS, workflow.id, triggers.for_pass(workflow.id)),
        FIX: _register(client, FIX, workflow.id, triggers.for_fix(workflow.id, run, watched_by(client, workflow))),
        ANSWER: _register(client, ANSWER, workflow.id, triggers.for_answer(workflow.id)),
    }


def watched_by(client: SyncPrefectClient, workflow: Workflow) -> list[UUID]:
    names = sorted({step.deployment for step in workflow.plan.steps if step.deployment})
    return [deployment.id for name in names if (deployment := named(client, name))]


def read_all(client: SyncPrefectClient, deployed: Deployed) -> dict[FlowName, DeploymentResponse]:
    flows = {deployment: flow for flow, deployment in deployed.items()}
    among = DeploymentFilter.model_validate({"id": {"any_": list(flows)}})
    return {flows[it.id]: it for it in client.read_deployments(deployment_filter=among)} if flows else {}


def name_upcoming_runs(client: SyncPrefectClient, workflow_id: str, deployed: Deployed) -> None:
    """Prefect's scheduler gives each a random name, and a schedule has no setting for it."""
    flows = {deployment: flow for flow, deployment in deployed.items() if flow in (PASS, RUN)}
    if not flows:
        return
    for run in flow_runs(client, deployment_id={"any_": list(flows)}, state={"type": {"any_": ["SCHEDULED"]}}):
        if run.auto_scheduled and run.deployment_id and not run.name.startswith(f"{workflow_id}: "):
            with suppress(ObjectNotFound):  # A pass has just moved the timer.
                client.set_flow_run_name(run.id, run_name(flows[run.deployment_id], workflow_id, run.parameters))


def undeploy(workflow_id: str) -> None:
    with get_client(sync_client=True) as client, leases.held(leases.deploy_lease(workflow_id)):
        for deployment in filter(None, (deployment_of(client, name, workflow_id) for name in FLOWS)):
            client.delete_resource_owned_automations(f"prefect.deployment.{deployment.id}")
            client.delete_deployment(deployment.id)


def sync_normal_schedules(client: SyncPrefectClient, workflow: Workflow) -> None:
    wanted: Wanted = {}
    schedules.forget_removed(workflow)
    for schedule in workflow.config.schedules:
        schedules.due(workflow, schedule, clock.now())  # A new one counts from now.
        try:
            cron = CronSchedule(cron=schedule.cron, timezone=str(workflow.zone_of(schedule)))
        except ValueError:
            raise InputError(
                f'workflow.json: Prefect cannot read the cron of schedule "{schedule.id}". Simplify it.'
            ) from None
        wanted = {**wanted, OURS + schedule.id: (cron, {"schedule": schedule.id})}
    set_run_schedules(client, workflow.id, wanted)


def set_run_schedules(client: SyncPrefectClient, workflow_id: str, wanted: Wanted) -> None:
    if deployment := deployment_of(client, RUN, workflow_id):
        sync_schedules(client, deployment, wanted, since=clock.now())


def _register(client: SyncPrefectClient, name: FlowName, workflow_id: str, on: list[DeploymentEventTrigger]) -> UUID:
    """Registering again overwrites no schedule, pause or work pool."""
    flow = flow_named(name)
    shape = [
        flow.parameters.model_dump_for_openapi(),
        [{**it.model_dump(mode="json"), "expect": sorted(it.expect)} for it in on],
    ]
    version = digest(json.dumps(shape, sort_keys=True))[:12]
    existing = deployment_of(client, name, workflow_id)
    if existing and existing.version == version:
        return existing.id
    deployment = RunnerDeployment.from_flow(
        flow,
        workflow_id,
        parameters={} if name == ANSWER else {"workflow": workflow_id},
        triggers=[*on],
        version=version,
        paused=existing.paused if existing else False,
        work_pool_name=existing.work_pool_name if existing else None,
        work_queue_name=existing.work_queue_name if existing and existing.work_pool_name else None,
        job_variables=existing.job_variables if existing and existing.work_pool_name else None,
        tags=["pulse"],
        entrypoint_type=EntrypointType.MODULE_PATH,
    )
    deployment.model_fields_set.discard("schedules")
    registered = deployment.apply(version_info=VersionInfo(type="prefect:simple", version=version), _sync=True)  # type: ignore[call-arg]
    assert isinstance(registered, UUID)
    return registered
