"""Collecting the runs that Pulse did not start: those of the owner's deployments, and those that never came."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta

from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.objects import FlowRun

from prefect_pulse import clock
from prefect_pulse.ledger import leases, marks, runs, schedules, workflows
from prefect_pulse.ledger.tables import Run
from prefect_pulse.tasks.after_run import follow
from prefect_pulse.tasks.inspection import fingerprint
from prefect_pulse.tasks.prefect_api import flow_runs, named
from prefect_pulse.tasks.secrets import Secrets
from prefect_pulse.tasks.steps.deployment import STARTED_BY_PULSE, read_run
from prefect_pulse.tasks.steps.evidence import Evidence
from prefect_pulse.workflow.folder import Workflow
from prefect_pulse.workflow.plan import Step

FIRST_LOOK_BACK = timedelta(days=1)
OVERLAP = timedelta(minutes=5)
"""Each look goes back this far before the last, for a clock that differs from the server's."""


def watch(workflow: Workflow) -> None:
    """Every run is recorded once, whoever started it and whether or not its event arrived."""
    found: list[Run] = []
    if watched := [step for step in workflow.plan.steps if step.deployment]:
        with get_client(sync_client=True) as client, leases.held(f"watch/{workflow.id}"):
            secrets = Secrets(workflow)
            found = [run for step in watched for run in _record_new_runs(client, workflow, step, secrets)]
    for run in (*found, *schedules.record_missed(workflow)):
        follow(workflow, run)


def expected_by(workflow: Workflow) -> Iterator[datetime]:
    """For each step that is expected to run, a time before which it cannot count as missed."""
    for step in workflow.plan.steps:
        if step.expect_every is None:
            continue
        last = next(iter(runs.latest(workflow.id, step.id)), None)
        if last is None:
            yield workflows.registration(workflow.id).registered_at + step.expect_every
        elif last.status != "missed":
            yield last.started_at + step.expect_every


def _record_new_runs(client: SyncPrefectClient, workflow: Workflow, step: Step, secrets: Secrets) -> list[Run]:
    deployment = named(client, step.deployment or "")
    if deployment is None:
        return []
    key, now = f"watch/{step.id}", clock.now()
    last = marks.get(workflow.id, key)
    since = datetime.fromisoformat(last) - OVERLAP if last else now - FIRST_LOOK_BACK
    ended = {
        "deployment_id": {"any_": [deployment.id]},
        "state": {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED"]}},
    }
    # A server may leave the end time unset for one that crashed before it started.
    never_started = {"end_time": {"is_null_": True}, "expected_start_time": {"after_": since - FIRST_LOOK_BACK}}
    seen = [*flow_runs(client, **ended, end_time={"after_": since}), *flow_runs(client, **ended, **never_started)]
    recorded = [
        _record(client, workflow, step, run, secrets)
        for run in sorted(seen, key=_started)
        if STARTED_BY_PULSE not in run.tags and not runs.of_flow_run(workflow.id, str(run.id))
    ]
    marks.advance(workflow.id, key, now.isoformat())
    return recorded


def _record(client: SyncPrefectClient, workflow: Workflow, step: Step, run: FlowRun, secrets: Secrets) -> Run:
    evidence = Evidence(secrets.redact)
    trouble = read_run(client, workflow, step, run, evidence)
    result = evidence.result_of_exit(trouble)
    seen = Run(workflow_id=workflow.id, origin="elsewhere", flow_run_id=str(run.id), started_at=_started(run))
    timed = replace(result, seconds=run.total_run_time.total_seconds())
    return runs.record_whole(workflow, step.id, fingerprint(workflow, step), timed, seen)


def _started(run: FlowRun) -> datetime:
    return run.start_time or run.expected_start_time or clock.now()
