"""Goal Work's items."""

from datetime import date, timedelta

from sqlmodel import col, func, select

from prefect_pulse import clock
from prefect_pulse.errors import Refused
from prefect_pulse.ledger import decisions, news, reviews
from prefect_pulse.ledger.database import reading, writing
from prefect_pulse.ledger.tables import Decision, ItemStatus, Review, WorkItem
from prefect_pulse.wording import one_line
from prefect_pulse.workflow.folder import EDITED

STARTED: tuple[ItemStatus, ...] = ("in_progress", "needs_user", "done")
MOST_STARTED_IN_A_PASS = 3
MOST_IDEAS = 20
USUAL_DAYS = 14


def find(workflow_id: str, ref: str | None, title: str | None) -> WorkItem | None:
    """The item with this id, or else one not done that has this title, so that saying it twice adds nothing."""
    if ref:
        with reading() as session:
            return WorkItem.by_ref(session, ref, workflow_id)
    unfinished = latest(workflow_id, ("idea", "in_progress", "needs_user", "dropped"), most=100)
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
        return session.exec(ahead.filter_by(status="done", verdict=None)).one()


def mark_done(item: WorkItem, today: date) -> None:
    """Opens the window in which its effect is judged."""
    item.status, item.since, item.updated_at = "done", today, clock.now()
    item.check_at = today + timedelta(item.days or USUAL_DAYS)


def follow_answer(decision: Decision, today: date, asked_again_as: Decision | None = None) -> None:
    """An item that waited on a decision is done by a yes that was applied, and dropped by a no."""
    with writing():
        waiting = latest(decision.workflow_id, ("needs_user",), most=100)
        for item in (item for item in waiting if decision.ref in item.links):
            if asked_again_as:
                item.links = [*item.links, asked_again_as.ref]
            elif decision.state == "applied" and decision.chosen.action and decision.question.kind == "approval":
                mark_done(item, today)
                draft = decision.question.draft
                edited = " with edits," if draft and draft.startswith(EDITED) else ""
                item.detail = f"Approved{edited} and done on {today}. {item.detail}".strip()
                item.links = list(dict.fromkeys([*filter(None, [draft]), *item.links]))
            elif decision.state == "applied" and decision.answer == "change":
                mark_done(item, today)
            else:
                is_no = decision.state == "applied" and decision.question.kind != "question"
                item.detail = "The test took its place." if decision.answer == "test" else item.detail
                item.status, item.updated_at = "dropped" if is_no else "in_progress", clock.now()


def release_stranded(workflow_id: str) -> None:
    """An item whose decision was withdrawn no longer waits for the owner."""
    with writing():
        live = {it.ref for it in decisions.in_state(workflow_id, *decisions.UNSETTLED)}
        for item in (it for it in latest(workflow_id, ("needs_user",), most=100) if live.isdisjoint(it.links)):
            item.status = "in_progress"


def to_check(workflow_id: str, today: date) -> list[WorkItem]:
    due = select(WorkItem).filter_by(workflow_id=workflow_id, status="done", verdict=None)
    with reading() as session:
        return list(session.exec(due.where(col(WorkItem.check_at) <= today).limit(50)))


def overlapping(item: WorkItem) -> list[WorkItem]:
    """The other done items whose windows share a day with this one's, on the same metric."""
    assert item.since
    end = item.since + timedelta(item.days or USUAL_DAYS)
    near = select(WorkItem).filter_by(workflow_id=item.workflow_id, metric=item.metric)
    with reading() as session:
        others = session.exec(
            near.where(col(WorkItem.check_at) > item.since, col(WorkItem.since) < end, WorkItem.id != item.id)
        )
        return [it for it in others if it.since and it.since + timedelta(it.days or USUAL_DAYS) > item.since]


def record_verdict(item: WorkItem, verdict: str, effect: dict[str, object]) -> None:
    """It is given once: looking again and again would double the false ones."""
    with writing() as session:
        row = session.get_one(WorkItem, item.id)
        row.verdict, row.effect, row.updated_at = verdict, effect, clock.now()
        text = f"{row.ref} ({one_line(row.title, 80)}) has its verdict: {verdict}. {effect['reason']}"
        news.tell(row.workflow_id, f"the verdict on {row.ref}", text)


def put_off(item: WorkItem, until: date) -> None:
    with writing() as session:
        session.get_one(WorkItem, item.id).check_at = until


def judged(workflow_id: str, verdict: str, most: int) -> list[WorkItem]:
    found = select(WorkItem).filter_by(workflow_id=workflow_id, status="done", verdict=verdict)
    with reading() as session:
        return list(session.exec(found.order_by(col(WorkItem.check_at).desc()).limit(most)))


def done_since(workflow_id: str, since: date) -> list[WorkItem]:
    found = select(WorkItem).where(WorkItem.workflow_id == workflow_id, col(WorkItem.check_at) >= since)
    with reading() as session:
        return [item for item in session.exec(found) if item.since and item.since >= since]
