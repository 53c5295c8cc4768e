"""Past reviews, with their notes."""

from collections import defaultdict
from datetime import datetime
from typing import Any

from pydantic import BaseModel
from sqlmodel import col, select

from prefect_pulse.errors import InputError
from prefect_pulse.ledger.database import reading
from prefect_pulse.ledger.tables import Lookup, Pass, Review, ReviewStatus
from prefect_pulse.policy.modules import GOAL_WORK, TITLES, Module

MOST_NOTES = 50
NOT_SKIPPED: tuple[ReviewStatus, ...] = ("running", "completed", "incomplete", "failed")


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
            found = [review for status in NOT_SKIPPED for review in session.exec(own.where(Review.status == status))]
        found = sorted(found, key=lambda review: -review.id)[:limit]
        theirs = select(Lookup).where(col(Lookup.review_id).in_([it.id for it in found])).order_by(col(Lookup.id))
        for lookup in session.exec(theirs) if module == GOAL_WORK else ():
            told[lookup.review_id].append(_told(lookup))
    return [_note(review._asdict(), told[review.id]) for review in found]


def review_history(workflow_id: str, limit: int = MOST_NOTES, run: str | None = None) -> dict[Module, list[ReviewNote]]:
    """The limit is for each module, so that a busy one hides no other."""
    return {module: review_notes(workflow_id, module, limit, run) for module in TITLES}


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
