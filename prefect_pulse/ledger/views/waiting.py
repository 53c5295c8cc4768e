"""The decisions that an owner should see: those that wait, and those whose outcome is still news."""

from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import union
from sqlmodel import col, select

from prefect_pulse import clock
from prefect_pulse.ledger.database import reading
from prefect_pulse.ledger.decisions import UNSETTLED
from prefect_pulse.ledger.tables import Decision

APPLIED_IS_NEWS = timedelta(minutes=30)
FAILED_IS_NEWS = timedelta(days=1)


def decisions_to_show(workflow_id: str, also: Sequence[int] = ()) -> list[Decision]:
    own = select(Decision.id).filter_by(workflow_id=workflow_id)
    answered_at, now = col(Decision.answered_at), clock.now()
    wanted = union(
        own.where(col(Decision.state).in_(UNSETTLED)),
        own.where(answered_at >= now - APPLIED_IS_NEWS),
        own.where(answered_at >= now - FAILED_IS_NEWS, Decision.state == "failed"),
        select(Decision.id).where(col(Decision.id).in_(also)),
    )
    with reading() as session:
        found = session.exec(select(Decision).where(col(Decision.id).in_(wanted)).order_by(col(Decision.id)))
        # Given the workflow beside a list of ids, SQLite would go through all of its decisions.
        return [decision for decision in found if decision.workflow_id == workflow_id]
