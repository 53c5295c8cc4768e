"""Reviews: each module's result, and its note."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Literal

from sqlmodel import col, select

from prefect_pulse import clock
from prefect_pulse.errors import Refused
from prefect_pulse.ledger import issues
from prefect_pulse.ledger.database import reading, writing
from prefect_pulse.ledger.tables import Audit, Review
from prefect_pulse.policy.modules import TITLES, Module
from prefect_pulse.policy.schedule import Proposal


@dataclass(frozen=True)
class Result:
    reason: str
    note: str | None = None
    waiting: str | None = None
    endings: Sequence[issues.Ending] = ()
    proposal: Proposal | None = None


def begin(pass_id: int, module: Module) -> Review:
    """The module's review in a pass, now running if it was due."""
    with writing() as session:
        review = session.exec(select(Review).filter_by(pass_id=pass_id, module=module)).one()
        if review.status == "due":
            review.status, review.started_at = "running", clock.now()
    return review


def read_news(review: Review, news_id: int) -> None:
    """Counts only if the review completes. Until then the news stays unread."""
    with writing():
        running(review).news_read = news_id


def record_result(review: Review, result: Result) -> None:
    """The result, the note, the audit row and the issues' endings, in one transaction. Repeating it keeps the note."""
    with writing() as session:
        row = session.get_one(Review, review.id)
        if row.status != "completed":
            running(review).status = "completed"
        row.reason, row.waiting, row.ended_at = result.reason, result.waiting, clock.now()
        row.note = result.note or row.note
        if result.proposal:
            row.proposed_at, row.proposed_reason = result.proposal.at, result.proposal.reason
        session.add(Audit(workflow_id=row.workflow_id, review_id=row.id, result=asdict(result)))
        for ending in result.endings:
            issues.close(ending)


def save_note(review: Review, note: str) -> None:
    """Replaces the working note. The review stays unfinished, so a later pass can take it up."""
    with writing():
        running(review).note = note


def give_up(review: Review, status: Literal["incomplete", "failed"], reason: str) -> None:
    """Ends a review that has no result. One that has a result keeps it."""
    with writing() as session:
        row = session.get_one(Review, review.id)
        if row.status in ("due", "running"):
            row.status, row.reason, row.ended_at = status, reason, clock.now()


def count_calls(review: Review, requests: int = 0, reporting: int = 0, refused: int = 0) -> None:
    with writing() as session:
        row = session.get_one(Review, review.id)
        row.requests += requests
        row.reporting_calls += reporting
        row.refused_calls += refused


def running(review: Review) -> Review:
    """The review as it stands now. Whatever acts for it is refused once it has ended."""
    row = current(review)
    if row.status != "running":
        raise Refused(f"This {TITLES[row.module]} review is {row.status}, so it can do no more.")
    return row


def current(review: Review) -> Review:
    with reading() as session:
        return session.get_one(Review, review.id)


def of_pass(pass_id: int) -> list[Review]:
    with reading() as session:
        return list(session.exec(select(Review).where(Review.pass_id == pass_id).order_by(col(Review.id))))


def last_completed(workflow_id: str, module: Module) -> Review | None:
    return _last(workflow_id, module, "completed")


def last_ended(workflow_id: str, module: Module) -> Review | None:
    """Whether or not it reached a result."""
    ended = (_last(workflow_id, module, status) for status in ("completed", "incomplete", "failed"))
    return max(filter(None, ended), key=lambda review: review.id, default=None)


def _last(workflow_id: str, module: Module, status: str) -> Review | None:
    found = select(Review).filter_by(workflow_id=workflow_id, module=module, status=status)
    with reading() as session:
        return session.exec(found.order_by(col(Review.id).desc()).limit(1)).first()
