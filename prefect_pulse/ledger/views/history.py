"""Past reviews with their notes, and past runs with their times."""

from collections import defaultdict
from datetime import datetime
from typing import Any

from pydantic import BaseModel
from sqlmodel import col, func, or_, select
from sqlmodel.sql.expression import Select

from prefect_pulse.errors import InputError
from prefect_pulse.ledger.database import reading
from prefect_pulse.ledger.tables import Charge, Lookup, Pass, Review, ReviewStatus, Run, StepRun
from prefect_pulse.policy.modules import GOAL_WORK, TITLES, Module
from prefect_pulse.policy.runs import NORMAL, Status
from prefect_pulse.policy.statistics import Timed

MOST_NOTES = 50
MOST_STEP_RUNS = 20_000
MOST_OVERLAPPING = 1000
"""How many runs may start while an earlier one lasts. Only those that happen elsewhere can at all."""

_HELD: tuple[ReviewStatus, ...] = ("running", "completed", "incomplete", "failed")
_UNTOLD: tuple[Status, ...] = ("running", "skipped", "cancelled")
"""Runs that say nothing of how a step does."""


class ReviewNote(BaseModel):
    run: str
    module: Module
    at: datetime | None
    status: ReviewStatus
    finished: bool
    reason: str
    note: str
    """The review's note, or its recorded reason when it left none."""
    requests: int
    reporting_calls: int
    refused_calls: int
    lookups: list[str]
    """Its searches and fetches."""


def review_notes(workflow_id: str, module: Module, limit: int = 3, run: str | None = None) -> list[ReviewNote]:
    """A module's latest reviews, newest first, or its review in one pass."""
    if not 1 <= limit <= MOST_NOTES:
        raise InputError(f"The limit is from 1 to {MOST_NOTES}.")
    # Plain rows, since a history is 200 of them, and making each an object first doubles its time.
    own = select(*Review.__table__.columns).where(Review.workflow_id == workflow_id, Review.module == module)  # type: ignore[attr-defined]
    own = own.order_by(col(Review.id).desc()).limit(limit)
    told = defaultdict(list)
    with reading() as session:
        if run:
            found = list(session.exec(own.where(Review.pass_id == Pass.by_ref(session, run, workflow_id).id)))
        else:
            found = [review for status in _HELD for review in session.exec(own.where(Review.status == status))]
        found = sorted(found, key=lambda review: -review.id)[:limit]
        theirs = select(Lookup).where(col(Lookup.review_id).in_([it.id for it in found])).order_by(col(Lookup.id))
        for lookup in session.exec(theirs) if module == GOAL_WORK else ():
            told[lookup.review_id].append(_told(lookup))
    return [_note(review._asdict(), told[review.id]) for review in found]


def review_history(workflow_id: str, limit: int = MOST_NOTES, run: str | None = None) -> dict[Module, list[ReviewNote]]:
    """The limit is for each module, so that a busy one hides no other."""
    return {module: review_notes(workflow_id, module, limit, run) for module in TITLES}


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


def _note(review: dict[str, Any], lookups: list[str]) -> ReviewNote:
    finished = review["status"] in ("completed", "skipped")
    text = review.pop("note") or review["reason"]
    return ReviewNote(
        **review,
        run=f"{Pass.letter}{review['pass_id']}",
        at=review["started_at"],
        finished=finished,
        lookups=lookups,
        note=text if finished else f"This review did not finish. {text}".strip(),
    )


def _told(lookup: Lookup) -> str:
    is_unread = lookup.kind == "fetch" and not lookup.title
    return f"{lookup.kind}: {lookup.text}{' (not read)' if is_unread else ''}"
