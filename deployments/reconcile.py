"""Making Prefect match the ledger. It is idempotent, and is the backstop for lost events and dead runs."""

from datetime import datetime, timedelta

from prefect.client.orchestration import get_client

from prefect_pulse import clock
from prefect_pulse.deployments import stalls
from prefect_pulse.deployments.backstop import Backstop
from prefect_pulse.deployments.deploy import (
    Deployed,
    deploy,
    name_upcoming_runs,
    set_run_schedules,
    sync_normal_schedules,
    watched_by,
)
from prefect_pulse.deployments.rounds import Ahead
from prefect_pulse.errors import InputError
from prefect_pulse.ledger import health, leases, marks, outbox, recovery, workflows
from prefect_pulse.tasks import backup
from prefect_pulse.tasks.after_run import keep_a_backup
from prefect_pulse.tasks.sampling import sample_metrics
from prefect_pulse.tasks.timer import deployment_of, sync_timer
from prefect_pulse.tasks.watching import expected_by, watch
from prefect_pulse.workflow.deployments import FLOWS

HOUR = timedelta(hours=1)
FIRST_SAMPLE_HOUR = 5


def register(workflow_id: str) -> Deployed:
    """Brings the deployments, schedules and timer up to date. Files that cannot be read leave them as they were."""
    with get_client(sync_client=True) as client, leases.held(leases.deploy_lease(workflow_id)):
        if workflows.registration(workflow_id).forgotten:
            return {}
        try:
            workflow = workflows.open_by_id(workflow_id)
            deployed = deploy(client, workflow)
            sync_normal_schedules(client, workflow)
            outbox.clear_alarm(workflow_id, "files")
        except InputError as error:
            outbox.raise_alarm(workflow_id, "files", f"Pulse cannot read this workflow. {error}")
            deployed = {name: found.id for name in FLOWS if (found := deployment_of(client, name, workflow_id))}
            if workflows.is_gone(workflow_id):
                set_run_schedules(client, workflow_id, {})
        sync_timer(workflow_id)
        name_upcoming_runs(client, workflow_id, deployed)
    return deployed


def reconcile(workflow_id: str) -> Ahead:
    """Starts whatever is due and has no flow run on its way."""
    recovery.sweep(workflow_id)
    try:
        workflow = workflows.open_by_id(workflow_id)
    except InputError:
        return Ahead()  # register has raised the alarm
    with get_client(sync_client=True) as client:
        backstop = Backstop(client, workflow)
        try:
            watch(workflow)
        finally:  # A deployment that cannot be read holds up nothing else.
            backstop.the_pass()
            backstop.normal_runs()
            backstop.answers()
            backstop.a_fix_run()
            stalls.report_false_starts(workflow_id, backstop.false_starts)
        expected = [(at, None) for at in expected_by(workflow)]
        return Ahead([*backstop.times, *expected], set(watched_by(client, workflow)))


def look_after(workflow_id: str) -> datetime:
    """The daily chores, which need no model and no pass. What fails is tried again each hour. Gives the next time."""
    try:
        workflow = workflows.open_by_id(workflow_id)
    except InputError:
        return clock.now() + HOUR
    now = clock.now()
    local = now.astimezone(workflow.zone)
    if local.hour >= FIRST_SAMPLE_HOUR and marks.advance(workflow_id, "chores", f"{local:%F %H}"):
        sample_metrics(workflow)
        health.notice_goal(workflow)
        if backup.is_owed(workflow_id):
            keep_a_backup(workflow)
    return now + HOUR - timedelta(minutes=local.minute, seconds=local.second)
