"""Past runs: when they were, how long they took and how they ended."""

from collections import defaultdict
from datetime import datetime
from typing import Any

from sqlmodel import col, func, or_, select
from sqlmodel.sql.expression import Select

from prefect_pulse.ledger.database import reading
from prefect_pulse.ledger.tables import Charge, Review, Run, StepRun
from prefect_pulse.policy.runs import NORMAL, Status
from prefect_pulse.policy.statistics import Timed

MOST_STEP_RUNS = 20_000
MOST_OVERLAPPING = 1000
"""How many runs may start while an earlier one lasts. Only those that happen elsewhere can at all."""

_UNTOLD: tuple[Status, ...] = ("running", "skipped", "cancelled")
"""Runs that say nothing of how a step does."""


def step_times(workflow_id: str, since: datetime) -> dict[str, list[Timed]]:
    """Each step's normal runs, oldest first."""
    rows = _timed(workflow_id, since).order_by(col(StepRun.started_at).desc()).limit(MOST_STEP_RUNS)
    times = defaultdict(list)
    with reading() as session:
        latest = session.exec(rows).all()
    for step, status, seconds, usd in reversed(latest):
        times[step].append(Timed(status, seconds, usd))
    return times


def first_times(workflow_id: str, step: str, since: datetime, most: int) -> list[Timed]:
    rows = _timed(workflow_id, since).where(StepRun.step == step).order_by(col(StepRun.started_at)).limit(most)
    with reading() as session:
        return [Timed(status, seconds, usd) for _, status, seconds, usd in session.exec(rows)]


def runs_around(workflow_id: str, at: datetime, most: int) -> tuple[list[Status], list[Status]]:
    """How the last normal runs before a moment ended, and the first ones after it."""
    started = col(Run.started_at)
    ended = select(col(Run.status)).where(
        Run.workflow_id == workflow_id, col(Run.origin).in_(NORMAL), col(Run.status).not_in(_UNTOLD)
    )
    with reading() as session:
        before = session.exec(ended.where(started < at).order_by(started.desc()).limit(most)).all()
        after = session.exec(ended.where(started >= at).order_by(started).limit(most)).all()
    return list(before), list(after)


def was_at_work(workflow_id: str, at: datetime) -> bool:
    """Whether a run or a review was under way at that moment."""
    with reading() as session:
        for table in (Run, Review):
            started, spans = col(table.started_at), or_(col(table.ended_at) >= at, col(table.status) == "running")
            latest = select(spans).where(table.workflow_id == workflow_id, started <= at).order_by(started.desc())
            if any(session.exec(latest.limit(MOST_OVERLAPPING))):
                return True
    return False


def _timed(workflow_id: str, since: datetime) -> Select[str, Status, Any, Any]:
    cost = select(func.sum(col(Charge.usd))).where(
        Charge.workflow_id == workflow_id,
        Charge.step == StepRun.step,
        col(Charge.at).between(StepRun.started_at, StepRun.ended_at),
    )
    return select(StepRun.step, col(StepRun.status), col(StepRun.seconds), cost.scalar_subquery()).where(
        StepRun.workflow_id == workflow_id,
        StepRun.started_at >= since,
        col(StepRun.origin).in_(NORMAL),
        col(StepRun.status).not_in(_UNTOLD),
    )
