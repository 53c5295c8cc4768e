"""When a fix run is wanted, and when it may start. The limit is here because Prefect's is a token bucket."""

from datetime import UTC, datetime

from sqlmodel import col, select

from prefect_pulse import clock
from prefect_pulse.errors import Refused
from prefect_pulse.ledger.database import reading, writing
from prefect_pulse.ledger.tables import Concern, Issue, Pass, StepRun
from prefect_pulse.policy.fix_limit import MOST_IN_A_DAY, earliest_fix_run

_EVER = datetime(1970, 1, 1, tzinfo=UTC)


def is_wanted(workflow_id: str) -> bool:
    """Only for what has come since the last fix run, so that one which fails does not start the next."""
    last = next(iter(_latest(workflow_id)), None)
    started, ended = (last.started_at, last.ended_at or last.started_at) if last else (_EVER, _EVER)
    causes = (
        select(StepRun.id).filter_by(workflow_id=workflow_id, untriaged=True).where(col(StepRun.ended_at) > started),
        select(Concern.id).filter_by(workflow_id=workflow_id, judged=False).where(Concern.last_seen_at > started),
        select(Issue.id)
        .filter_by(workflow_id=workflow_id, closed_at=None, workable=True)
        .where(Issue.opened_at > ended),
    )
    with reading() as session:
        return any(session.exec(cause.limit(1)).first() for cause in causes)


def slot(workflow_id: str) -> datetime | None:
    """When the next fix run may start, or None if it may now."""
    now = clock.now()
    earliest = earliest_fix_run([row.started_at for row in _latest(workflow_id)], now)
    return earliest if earliest > now else None


def claim(row: Pass) -> Pass:
    """Checks the limit and starts the fix run in one transaction."""
    with writing() as session:
        if slot(row.workflow_id):
            raise Refused("It is too early for another fix run.")
        row.kind, row.started_at = "fix", clock.now()
        session.add(row)
    return row


def _latest(workflow_id: str) -> list[Pass]:
    found = select(Pass).filter_by(workflow_id=workflow_id, kind="fix").order_by(col(Pass.id).desc())
    with reading() as session:
        return list(session.exec(found.limit(MOST_IN_A_DAY)))
