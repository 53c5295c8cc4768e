"""News: what has happened that Goal Work should hear of. Pulse's own doings are never news."""

from sqlmodel import col, delete, func, select

from prefect_pulse.ledger.database import reading, writing
from prefect_pulse.ledger.tables import News, Review
from prefect_pulse.policy.modules import GOAL_WORK

MOST = 50


def tell(workflow_id: str, subject: str, text: str) -> None:
    """Replaces the last word on the same subject, so a busy workflow's news stays short."""
    with writing() as session:
        session.exec(delete(News).where(col(News.workflow_id) == workflow_id, col(News.subject) == subject))
        session.add(News(workflow_id=workflow_id, subject=subject, text=text))
        session.flush()


def unread(workflow_id: str, by_model: bool) -> list[News]:
    """Newest first. What only code has read is still unread for a model."""
    last = select(Review.news_read).where(
        Review.workflow_id == workflow_id, Review.module == GOAL_WORK, Review.status == "completed"
    )
    if by_model:
        last = last.where(col(Review.waiting).is_(None))
    with reading() as session:
        read = session.exec(last.order_by(col(Review.id).desc()).limit(1)).first() or 0
        later = select(News).where(News.workflow_id == workflow_id, News.id > read)
        return list(session.exec(later.order_by(col(News.id).desc()).limit(MOST)))


def last_id(workflow_id: str) -> int:
    with reading() as session:
        return session.exec(select(func.max(News.id)).where(News.workflow_id == workflow_id)).one() or 0
