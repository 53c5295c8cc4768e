"""Starting what is due and has no flow run on its way, because its event or its schedule's run was lost."""

from datetime import datetime, timedelta
from functools import cache, partial
from itertools import islice
from typing import Any
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.responses import DeploymentResponse

from prefect_pulse import clock
from prefect_pulse.ledger import decisions, fixes, leases, schedules, timer
from prefect_pulse.policy.fix_limit import APART
from prefect_pulse.policy.local_time import TICK, cron_times
from prefect_pulse.policy.schedule import Outlook
from prefect_pulse.settings import settings
from prefect_pulse.tasks.liveness import STARTING
from prefect_pulse.tasks.prefect_api import flow_runs
from prefect_pulse.tasks.timer import OURS, TIMER, book_fix_run, deployment_of, is_paused
from prefect_pulse.workflow.deployments import ANSWER, FIX, PASS, RUN, FlowName, run_name
from prefect_pulse.workflow.folder import Workflow

AUTOMATIC = {"automatic": True}
_ROUNDING = timedelta(seconds=1)
"""A schedule has whole seconds."""


class Backstop:
    def __init__(self, client: SyncPrefectClient, workflow: Workflow) -> None:
        self._client, self._workflow, self._now = client, workflow, clock.now()
        # What has only just fallen due is left to its schedule or its trigger.
        self._overdue = self._now - timedelta(seconds=settings().reconcile_seconds / 2)
        self._deployment = cache(partial(deployment_of, client, workflow_id=workflow.id))
        self.times: list[tuple[datetime, UUID | None]] = []
        """When there will next be something to check, and on which deployment."""
        self.false_starts: list[list[FlowRun]] = []
        """For each thing that is overdue, the flow runs that were to see to it and have failed."""

    def the_pass(self) -> None:
        block = self._workflow.config.pulse
        if not block.enabled:
            return
        at = timer.next_pulse(self._workflow.id, block.schedule).at
        if at >= self._overdue:
            self._check_again(PASS, at)
        elif self._cancelled(PASS, AUTOMATIC, at):
            timer.clear_early(self._workflow.id)
            timer.choose(self._workflow.id, block.schedule, Outlook())
        else:
            self._start(PASS, AUTOMATIC, at, slug=TIMER)

    def normal_runs(self) -> None:
        for schedule in self._workflow.config.schedules:
            due = schedules.due(self._workflow, schedule, self._overdue)
            given = {"schedule": schedule.id}
            if due and (self._cancelled(RUN, given, due) or not self._start(RUN, given, due, OURS + schedule.id)):
                schedules.claim(self._workflow, schedule, due)  # A time that was cancelled or paused is not owed.
            for at in islice(cron_times(schedule.cron, self._overdue + TICK, self._workflow.zone_of(schedule)), 1):
                self._check_again(RUN, at)

    def answers(self) -> None:
        for decision in decisions.in_state(self._workflow.id, "answered"):
            if decision.answered_at and decision.answered_at < self._overdue:
                self._start(ANSWER, {"decision": decision.ref}, decision.answered_at)

    def a_fix_run(self) -> None:
        block, workflow_id = self._workflow.config.pulse, self._workflow.id
        if not (block.enabled and block.run_automatically.technical_review and fixes.is_wanted(workflow_id)):
            return
        if slot := fixes.slot(workflow_id):
            book_fix_run(workflow_id, automatic=True)
            self._check_again(FIX, slot)
        elif skipped := self._cancelled(FIX, {}, self._now - APART):  # It uses up its slot, as if it had run.
            self._check_again(FIX, max(skipped) + APART)
        else:
            self._start(FIX, AUTOMATIC, self._now.replace(minute=0, second=0, microsecond=0))

    def _check_again(self, flow: FlowName, at: datetime) -> None:
        deployment = self._deployment(flow)
        self.times.append((at, deployment.id if deployment else None))

    def _start(self, flow: FlowName, parameters: dict[str, Any], due: datetime, slug: str = "") -> bool:
        """False if the owner has paused it. A flow run that dies at its start is made again in ten minutes."""
        deployment = self._deployment(flow)
        if deployment and is_paused(deployment, slug):
            return False
        self._check_again(flow, self._now)
        if flow != FIX:  # A fix run may fail and be wanted again.
            self.false_starts.append(self._ended_as(["CRASHED", "FAILED"], flow, parameters, due - _ROUNDING))
        turn = {RUN: leases.folder_lease, PASS: leases.review_lease, FIX: leases.review_lease}.get(flow)
        is_busy = turn is not None and leases.live(turn(self._workflow.id))
        if deployment and not is_busy and not self._is_on_its_way(deployment, parameters):
            key = f"{parameters} {due} {self._now.timestamp() // 600}"
            self._client.create_flow_run_from_deployment(
                deployment.id,
                name=run_name(flow, self._workflow.id, parameters),
                parameters=parameters,
                idempotency_key=key,
            )
        return True

    def _cancelled(self, flow: FlowName, parameters: dict[str, Any], since: datetime) -> list[datetime]:
        """The times of the runs that were cancelled in Prefect, which is how an owner skips an upcoming one."""
        cancelled = self._ended_as(["CANCELLED", "CANCELLING"], flow, parameters, since)
        return [run.expected_start_time or since for run in cancelled]

    def _ended_as(
        self, states: list[str], flow: FlowName, parameters: dict[str, Any], since: datetime
    ) -> list[FlowRun]:
        deployment = self._deployment(flow)
        if deployment is None:
            return []
        ended = flow_runs(
            self._client,
            deployment_id={"any_": [deployment.id]},
            state={"type": {"any_": states}},
            expected_start_time={"after_": since, "before_": self._now},
        )
        return [run for run in ended if parameters.items() <= run.parameters.items()]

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
