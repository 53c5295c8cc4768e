"""Events wait here, written with the fact that they tell of, until a process that can reach Prefect sends them."""

from datetime import timedelta
from typing import Literal

from sqlmodel import col, delete, select

from prefect_pulse import clock
from prefect_pulse.ledger.database import reading, writing
from prefect_pulse.ledger.tables import Event

Name = Literal[
    "pulse.run.completed",
    "pulse.run.failed",
    "pulse.concern.raised",
    "pulse.issue.opened",
    "pulse.issue.closed",
    "pulse.decision.asked",
    "pulse.decision.answered",
    "pulse.pass.requested",
    "pulse.pass.ended",
    "pulse.fix.ended",
    "pulse.goal.changed",
]

WORTH_SENDING_FOR = timedelta(days=1)


def resource_id(workflow_id: str) -> str:
    return f"pulse.workflow.{workflow_id}"


def add(workflow_id: str, name: Name, **payload: object) -> None:
    with writing() as session:
        session.add(Event(workflow_id=workflow_id, name=name, payload=payload))


def take() -> list[Event]:
    """Each event is given to one caller, once. If that caller dies, reconcile makes up for the loss."""
    with reading() as session:
        if session.exec(select(Event.id).limit(1)).first() is None:
            return []
    with writing() as session:
        fresh = select(Event).where(Event.at > clock.now() - WORTH_SENDING_FOR).order_by(col(Event.id))
        events = list(session.exec(fresh))
        session.expunge_all()
        session.exec(delete(Event))
    return events
