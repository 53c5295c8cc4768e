"""Whether anything has happened, asked of every workflow in one query, so that those at rest cost next to nothing."""

from typing import Any

from sqlalchemy import ScalarSelect, exists, func, select
from sqlmodel import col

from prefect_pulse import clock
from prefect_pulse.ledger import leases
from prefect_pulse.ledger.columns import Row
from prefect_pulse.ledger.database import reading
from prefect_pulse.ledger.tables import Change, Decision, Lease, Notice, Pass, Registration, Run, StepRun

Stamp = tuple[object, ...]
"""It means nothing, except that it differs once something has happened."""


def stamps() -> dict[str, Stamp | None]:
    """None for a workflow with something under way, whose process could die without a word."""
    under_way = (
        exists().where(col(Run.workflow_id) == Registration.id, col(Run.status) == "running")
        | exists().where(col(Pass.workflow_id) == Registration.id, col(Pass.status) == "running")
        | exists().where(
            col(Decision.workflow_id) == Registration.id, col(Decision.state).in_(("answered", "applying"))
        )
    )
    found = select(
        col(Registration.id),
        under_way,
        col(Registration.chosen_at),
        col(Registration.early_at),
        _latest(Run, Run.started_at),
        _latest(StepRun, StepRun.id, untriaged=True),
        _latest(Pass, Pass.id, kind="pass"),
        _latest(Pass, Pass.id, kind="fix"),
        _latest(Decision, Decision.answered_at),
        _latest(Change, Change.id, announced=False),
    )
    with reading() as session:
        return {name: None if busy else tuple(stamp) for name, busy, *stamp in session.connection().execute(found)}


def outbox_stamp() -> Stamp:
    """The notices that are due, and the passes that may be holding them back. It is empty when none is due."""
    due = select(col(Notice.id), col(Notice.attempts)).where(col(Notice.send_at) <= clock.now())
    reviews = select(col(Lease.holder)).where(col(Lease.name).startswith(leases.review_lease("")))
    with reading() as session:
        notices = frozenset(session.connection().execute(due))
        return (notices, frozenset(session.scalars(reviews))) if notices else ()


def _latest(table: type[Row], column: object, **conditions: object) -> ScalarSelect[Any]:
    own = select(func.max(column)).select_from(table).where(col(table.workflow_id) == Registration.id)
    return own.filter_by(**conditions).scalar_subquery()
