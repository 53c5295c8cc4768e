"""Which times of a normal schedule have been dealt with, and which expected runs never came."""

import json
from datetime import datetime, timedelta

from prefect_pulse import clock
from prefect_pulse.ledger import marks, outbox, runs
from prefect_pulse.ledger.database import writing
from prefect_pulse.ledger.runs import StepResult
from prefect_pulse.ledger.tables import Run, StepRun
from prefect_pulse.policy.catch_up import is_missed, latest_time
from prefect_pulse.policy.runs import RunVerdict
from prefect_pulse.wording import duration
from prefect_pulse.workflow.config import Schedule
from prefect_pulse.workflow.folder import Workflow

CANNOT_RUN = "schedule/"
"""How the key of a schedule's alarm starts."""


def due(workflow: Workflow, schedule: Schedule, now: datetime) -> datetime | None:
    """Its latest time that has not been claimed. A new or edited schedule counts from when it was first seen."""
    terms, through = json.loads(marks.get(workflow.id, _key(schedule)) or "[null, null]")
    if terms != _terms(workflow, schedule):
        _advance(workflow, schedule, clock.now())
        return None
    return latest_time(schedule.cron, workflow.zone_of(schedule), datetime.fromisoformat(through), now)


def claim(workflow: Workflow, schedule: Schedule, now: datetime) -> datetime | None:
    """Gives each time to one caller, however many flow runs arrive for it."""
    with writing():
        if time := due(workflow, schedule, now):
            _advance(workflow, schedule, time)
    return time


def forget_removed(workflow: Workflow) -> None:
    """A schedule that is put back later owes nothing for the time that it was away."""
    marks.keep_only(workflow.id, "schedule/", map(_key, workflow.config.schedules))
    current = {CANNOT_RUN + schedule.id for schedule in workflow.config.schedules}
    for alarm in outbox.alarms(workflow.id):
        if alarm.key.startswith(CANNOT_RUN) and alarm.key not in current:
            outbox.clear_alarm(workflow.id, alarm.key)


def record_missed(workflow: Workflow) -> list[Run]:
    """One missed run for each step that is overdue, and no more until it has run again."""
    missed = []
    for step in workflow.plan.steps:
        if step.expect_every is None:
            continue
        with writing():
            since = marks.get(workflow.id, f"expected/{step.id}") or clock.now().isoformat()
            marks.advance(workflow.id, f"expected/{step.id}", since)
            last = next(iter(runs.latest(workflow.id, step.id)), None)
            seen = _really_ended(last) if last else datetime.fromisoformat(since)
            if not (last and last.status == "missed") and is_missed(step.expect_every, seen, clock.now()):
                verdict = RunVerdict("missed", f"has not run for over {duration(step.expect_every.total_seconds())}")
                missed.append(
                    runs.record_whole(workflow, step.id, last.fingerprint if last else "", StepResult(verdict))
                )
    return missed


def _really_ended(run: StepRun) -> datetime:
    """A watched run may be recorded days after it ended."""
    if run.seconds is not None:
        return run.started_at + timedelta(seconds=run.seconds)
    return run.ended_at or run.started_at


def _advance(workflow: Workflow, schedule: Schedule, through: datetime) -> None:
    marks.advance(workflow.id, _key(schedule), json.dumps([_terms(workflow, schedule), through.isoformat()]))


def _key(schedule: Schedule) -> str:
    return f"schedule/{schedule.id}"


def _terms(workflow: Workflow, schedule: Schedule) -> str:
    return f"{schedule.cron} {workflow.zone_of(schedule)}"
