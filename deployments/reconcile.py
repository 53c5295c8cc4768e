"""Making Prefect match the ledger. It is idempotent, and is the backstop for lost events and dead runs."""

from datetime import datetime, timedelta
from typing import Any

from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.responses import DeploymentResponse

from prefect_pulse import clock
from prefect_pulse.deployments.deploy import Deployed, deploy, set_run_schedules, sync_normal_schedules
from prefect_pulse.errors import InputError
from prefect_pulse.ledger import decisions, fixes, health, leases, marks, outbox, recovery, schedules, timer, workflows
from prefect_pulse.policy.schedule import Outlook
from prefect_pulse.settings import settings
from prefect_pulse.tasks.after_run import keep_a_backup
from prefect_pulse.tasks.prefect_api import flow_runs
from prefect_pulse.tasks.sampling import sample_metrics
from prefect_pulse.tasks.timer import OURS, TIMER, book_fix_run, deployment_of, is_paused, sync_timer
from prefect_pulse.tasks.watching import watch
from prefect_pulse.workflow.deployments import ANSWER, FIX, MODULES, PASS, RUN, FlowName
from prefect_pulse.workflow.folder import Workflow

STARTING = timedelta(minutes=2)
"""A flow run that is still Pending after this long has lost its runner."""
FIRST_SAMPLE_HOUR = 5


def register(workflow_id: str) -> Deployed:
    """Brings the deployments, schedules and timer up to date. Files that cannot be read leave them as they were."""
    with get_client(sync_client=True) as client, leases.held(f"deploy/{workflow_id}"):
        if workflows.registration(workflow_id).forgotten:
            return {}
        try:
            workflow = workflows.open_by_id(workflow_id)
            deployed = deploy(client, workflow)
            sync_normal_schedules(client, workflow)
            outbox.clear_alarm(workflow_id, "files")
        except InputError as error:
            outbox.raise_alarm(workflow_id, "files", f"Pulse cannot read this workflow. {error}")
            deployed = {name: found.id for name in MODULES if (found := deployment_of(client, name, workflow_id))}
            if workflows.is_gone(workflow_id):
                set_run_schedules(client, workflow_id, {})
    sync_timer(workflow_id)
    return deployed


def reconcile(workflow_id: str) -> None:
    """Starts whatever is due and has no flow run on its way."""
    recovery.sweep(workflow_id)
    try:
        workflow = workflows.open_by_id(workflow_id)
    except InputError:
        return  # register has raised the alarm
    try:
        watch(workflow)
    finally:  # A deployment that cannot be read holds up nothing else.
        with get_client(sync_client=True) as client:
            backstop = _Backstop(client, workflow)
            backstop.the_pass()
            backstop.normal_runs()
            backstop.answers()
            backstop.a_fix_run()


def look_after(workflow_id: str) -> None:
    """The daily chores, which need no model and no pass. What fails is tried again each hour."""
    try:
        workflow = workflows.open_by_id(workflow_id)
    except InputError:
        return
    local = clock.now().astimezone(workflow.zone)
    if local.hour >= FIRST_SAMPLE_HOUR and marks.advance(workflow_id, "chores", f"{local:%F %H}"):
        sample_metrics(workflow)
        health.notice_goal(workflow)
        # A workflow that only watches deployments has no run of its own for a backup to follow.
        if all(step.deployment for step in workflow.plan.steps) and not leases.live(leases.folder_lease(workflow_id)):
            keep_a_backup(workflow)


class _Backstop:
    def __init__(self, client: SyncPrefectClient, workflow: Workflow) -> None:
        self._client, self._workflow, self._now = client, workflow, clock.now()
        # What has only just fallen due is left to its schedule or its trigger.
        self._overdue = self._now - timedelta(seconds=settings().reconcile_seconds / 2)

    def the_pass(self) -> None:
        block = self._workflow.config.pulse
        if block.enabled and (at := timer.next_pulse(self._workflow.id, block.schedule).at) < self._overdue:
            if self._was_cancelled(PASS, {"automatic": True}, at):
                timer.clear_early(self._workflow.id)
                timer.choose(self._workflow.id, block.schedule, Outlook())
            else:
                self._start(PASS, {"automatic": True}, at, slug=TIMER)

    def normal_runs(self) -> None:
        for schedule in self._workflow.config.schedules:
            due = schedules.due(self._workflow, schedule, self._overdue)
            given = {"schedule": schedule.id}
            if due and (self._was_cancelled(RUN, given, due) or not self._start(RUN, given, due, OURS + schedule.id)):
                schedules.claim(self._workflow, schedule, due)  # A time that was cancelled or paused is not owed.

    def answers(self) -> None:
        for decision in decisions.in_state(self._workflow.id, "answered"):
            if decision.answered_at and decision.answered_at < self._overdue:
                self._start(ANSWER, {"decision": decision.ref}, decision.answered_at)

    def a_fix_run(self) -> None:
        block, workflow_id = self._workflow.config.pulse, self._workflow.id
        if not (block.enabled and block.run_automatically.technical_review and fixes.is_wanted(workflow_id)):
            return
        if fixes.slot(workflow_id):
            book_fix_run(workflow_id, automatic=True)
        else:
            self._start(FIX, {"automatic": True}, self._now.replace(minute=0, second=0, microsecond=0))

    def _start(self, flow: FlowName, parameters: dict[str, Any], due: datetime, slug: str = "") -> bool:
        """False if the owner has paused it. A flow run that dies at its start is made again in ten minutes."""
        deployment = deployment_of(self._client, flow, self._workflow.id)
        if deployment and is_paused(deployment, slug):
            return False
        turn = {RUN: leases.folder_lease, PASS: leases.review_lease, FIX: leases.review_lease}.get(flow)
        is_busy = turn is not None and leases.live(turn(self._workflow.id))
        if deployment and not is_busy and not self._is_on_its_way(deployment, parameters):
            key = f"{parameters} {due} {self._now.timestamp() // 600}"
            self._client.create_flow_run_from_deployment(deployment.id, parameters=parameters, idempotency_key=key)
        return True

    def _was_cancelled(self, flow: FlowName, parameters: dict[str, Any], due: datetime) -> bool:
        """Cancelling an upcoming run in Prefect is how an owner skips one."""
        deployment = deployment_of(self._client, flow, self._workflow.id)
        if deployment is None:
            return False
        cancelled = flow_runs(
            self._client,
            deployment_id={"any_": [deployment.id]},
            state={"type": {"any_": ["CANCELLED", "CANCELLING"]}},
            expected_start_time={"after_": due, "before_": self._now},
        )
        return any(parameters.items() <= run.parameters.items() for run in cancelled)

    def _is_on_its_way(self, deployment: DeploymentResponse, parameters: dict[str, Any]) -> bool:
        unfinished = flow_runs(
            self._client,
            deployment_id={"any_": [deployment.id]},
            state={"type": {"any_": ["SCHEDULED", "PENDING", "RUNNING"]}},
            expected_start_time={"before_": self._now},
        )
        return any(
            parameters.items() <= run.parameters.items()
            and not (run.state and run.state.is_pending() and run.state.timestamp < self._now - STARTING)
            for run in unfinished
        )
