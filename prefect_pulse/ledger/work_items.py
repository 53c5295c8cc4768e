"""Goal Work's items."""

from datetime import date

from sqlmodel import col, func, select

from prefect_pulse import clock
from prefect_pulse.errors import Refused
from prefect_pulse.ledger import reviews
from prefect_pulse.ledger.database import reading, writing
from prefect_pulse.ledger.tables import ItemStatus, Review, WorkItem

STARTED: tuple[ItemStatus, ...] = ("in_progress", "needs_user", "done")
MOST_STARTED_IN_A_PASS = 3
MOST_IDEAS = 20


def find(workflow_id: str, ref: str | None, title: str | None) -> WorkItem | None:
    """The item with this id, or else an unfinished one with this title, so that saying it twice adds nothing."""
    if ref:
        with reading() as session:
            return WorkItem.by_ref(session, ref, workflow_id)
    unfinished = latest(workflow_id, ("idea", "in_progress", "needs_user"), most=100)
    return next((item for item in unfinished if item.title.casefold() == (title or "").casefold()), None)


def save(review: Review, item: WorkItem) -> WorkItem:
    with writing() as session:
        reviews.running(review)
        if item.status in STARTED and item.started_in is None:
            started = session.exec(select(func.count()).where(WorkItem.started_in == review.pass_id)).one()
            if started >= MOST_STARTED_IN_A_PASS:
                raise Refused(f"A pass starts at most {MOST_STARTED_IN_A_PASS} items. Record this one as an idea.")
            item.started_in = review.pass_id
        if item.status == "idea" and not item.id and len(latest(item.workflow_id, ("idea",), MOST_IDEAS)) == MOST_IDEAS:
            raise Refused(f"{MOST_IDEAS} ideas are waiting already. Do one, or drop one.")
        item.updated_at = clock.now()
        return session.merge(item)


def latest(workflow_id: str, statuses: tuple[ItemStatus, ...], most: int) -> list[WorkItem]:
    newest = select(WorkItem).where(WorkItem.workflow_id == workflow_id).order_by(col(WorkItem.updated_at).desc())
    with reading() as session:
        # One query a status, so that each reads only the end of an index.
        found = [item for it in statuses for item in session.exec(newest.where(WorkItem.status == it).limit(most))]
    return sorted(found, key=lambda item: (item.updated_at, item.id), reverse=True)[:most]


def earliest_check(workflow_id: str, after: date) -> date | None:
    ahead = select(func.min(WorkItem.check_at)).where(
        WorkItem.workflow_id == workflow_id, col(WorkItem.check_at) > after
    )
    with reading() as session:
        return session.exec(ahead.where(col(WorkItem.status).in_(STARTED))).one()
