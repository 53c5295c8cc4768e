"""What the owner tells Goal Work, unasked."""

from sqlmodel import col, select

from prefect_pulse.errors import InputError
from prefect_pulse.ledger import news
from prefect_pulse.ledger.database import reading, writing
from prefect_pulse.ledger.tables import Feedback

MAX_LENGTH = 2000


def give(workflow_id: str, text: str) -> None:
    if not 0 < len(text.strip()) <= MAX_LENGTH:
        raise InputError(f"Feedback is from 1 to {MAX_LENGTH:,} characters. What is always true belongs in soul.md.")
    with writing() as session:
        session.add(Feedback(workflow_id=workflow_id, text=text.strip()))
        news.tell(workflow_id, "your feedback", "The owner has given feedback.")


def latest(workflow_id: str, most: int) -> list[Feedback]:
    found = select(Feedback).where(Feedback.workflow_id == workflow_id).order_by(col(Feedback.id).desc())
    with reading() as session:
        return list(session.exec(found.limit(most)))
