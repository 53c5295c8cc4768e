"""Making Prefect's schedules match the ledger's. A pause that the owner has set in Prefect is left as it is."""

import socket
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.actions import DeploymentScheduleCreate, DeploymentUpdate
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.schedules import CronSchedule, RRuleSchedule
from prefect.context import FlowRunContext
from prefect.states import Scheduled

from prefect_pulse import clock
from prefect_pulse.ledger import fixes, leases, marks, outbox, timer, whereabouts, workflows
from prefect_pulse.ledger.database import writing
from prefect_pulse.settings import home
from prefect_pulse.tasks.prefect_api import named
from prefect_pulse.wording import as_markdown, moment
from prefect_pulse.workflow.deployments import FIX, PASS, FlowName, deployment_name, run_name

OURS = "pulse-"
"""How Pulse's own schedules are named. Any other was added in Prefect by the owner."""
TIMER = f"{OURS}timer"
_ANOTHER_HOME = "another home"

Wanted = Mapping[str, tuple[CronSchedule | RRuleSchedule, dict[str, Any]]]


def deployment_of(client: SyncPrefectClient, flow: FlowName, workflow_id: str) -> DeploymentResponse | None:
    """None until `pulse serve` has seen the workflow."""
    return named(client, deployment_name(flow, workflow_id))


def is_paused(deployment: DeploymentResponse, slug: str) -> bool:
    return deployment.paused or any(it.slug == slug and not it.active for it in deployment.schedules)


def passes_are_paused(workflow_id: str) -> bool:
    with get_client(sync_client=True) as client:
        deployment = deployment_of(client, PASS, workflow_id)
    return deployment is not None and is_paused(deployment, TIMER)


def sync_timer(workflow_id: str) -> None:
    """One schedule, weekly from the next time, so that a pass which dies still recurs."""
    if not whereabouts.is_here(workflow_id):
        if FlowRunContext.get():
            _warn_of_this_home(workflow_id)
        return
    with get_client(sync_client=True) as client, leases.held(f"timer/{workflow_id}"):
        deployment = deployment_of(client, PASS, workflow_id)
        if deployment is None:
            return
        block = workflows.pulse_block(workflow_id)
        wanted: Wanted = {}
        description, since = "Pulse is off for this workflow.", clock.now()
        if block.enabled and not workflows.is_gone(workflow_id):
            chosen = timer.next_pulse(workflow_id, block.schedule)
            rule = RRuleSchedule(
                rrule=f"DTSTART:{chosen.at.astimezone(UTC):%Y%m%dT%H%M%S}\nRRULE:FREQ=WEEKLY", timezone="UTC"
            )
            wanted, since = {TIMER: (rule, {"automatic": True})}, min(since, chosen.at)
            description = as_markdown(f"Next Pulse: {moment(chosen.at, block.schedule.zone)}, because {chosen.reason}.")
        if is_new := deployment.description != description:
            client.update_deployment(deployment.id, DeploymentUpdate(description=description))
        sync_schedules(client, deployment, wanted, since, refill=is_new)


def _warn_of_this_home(workflow_id: str) -> None:
    """Once a month, since all looks well until the day that an undo or a backup is needed."""
    with writing():
        if marks.advance(workflow_id, _ANOTHER_HOME, f"{clock.now():%Y-%m}"):
            outbox.post(
                workflow_id,
                _ANOTHER_HOME,
                "A pass ran under another PULSE_HOME.",
                f"It was {home()} on {socket.gethostname()}. Backups made there stay there, and so does what pulse "
                "undo needs. Give every worker and command the PULSE_HOME of pulse serve.",
            )


def sync_schedules(
    client: SyncPrefectClient, deployment: DeploymentResponse, wanted: Wanted, since: datetime, refill: bool = False
) -> None:
    existing = {it.slug: it for it in deployment.schedules if it.slug and it.slug.startswith(OURS)}
    for slug in existing.keys() - wanted.keys():
        client.delete_deployment_schedule(deployment.id, existing[slug].id)
        refill = True
    for slug, (schedule, parameters) in wanted.items():
        if slug not in existing:
            new = DeploymentScheduleCreate(schedule=schedule, slug=slug, parameters=parameters, active=True)
            client.create_deployment_schedules(deployment.id, [new])
        elif (existing[slug].schedule, existing[slug].parameters) != (schedule, parameters):
            client.update_deployment_schedule(
                deployment.id, existing[slug].id, schedule=schedule, parameters=parameters
            )
        else:
            continue
        refill = True
    if refill and wanted:
        schedule_runs(client, deployment.id, since)


def schedule_runs(client: SyncPrefectClient, deployment_id: UUID, since: datetime) -> None:
    """A change deletes the future runs. Prefect's scheduler takes a minute, and loses a time that passes meanwhile."""
    start = {"start_time": (since - timedelta(seconds=1)).isoformat()}
    client.request("POST", "/deployments/{id}/schedule", path_params={"id": deployment_id}, json=start)


def book_fix_run(workflow_id: str, automatic: bool) -> None:
    """Creates a fix run for the next slot. All who ask for the same slot get the same flow run."""
    slot = fixes.slot(workflow_id)
    with get_client(sync_client=True) as client:
        if deployment := deployment_of(client, FIX, workflow_id):
            client.create_flow_run_from_deployment(
                deployment.id,
                name=run_name(FIX, workflow_id, {}),
                parameters={"automatic": automatic},
                state=Scheduled(scheduled_time=slot or clock.now()),
                idempotency_key=f"fix/{slot}" if slot else None,
            )
