"""When a fix run is wanted, and when it may start. The limit is here because Prefect's is a token bucket."""

from datetime import UTC, datetime

from sqlmodel import col, select

from prefect_pulse import clock
from prefect_pulse.errors import Refused
from prefect_pulse.ledger import issues, reviews, triage
from prefect_pulse.ledger.database import reading, writing
from prefect_pulse.ledger.tables import Concern, Pass, StepRun
from prefect_pulse.policy.fix_limit import MOST_IN_A_DAY, earliest_fix_run
from prefect_pulse.policy.modules import TECHNICAL

_EVER = datetime(1970, 1, 1, tzinfo=UTC)
_MOST_READ = 20


def is_wanted(workflow_id: str) -> bool:
    """For what has come since the last fix run, or for another try at a repair. One that fails starts no other."""
    last = next(iter(_latest(workflow_id)), None)
    started, ended = (last.started_at, last.ended_at or last.started_at) if last else (_EVER, _EVER)
    bad = select(StepRun).filter_by(workflow_id=workflow_id, untriaged=True).where(col(StepRun.ended_at) > started)
    leads = select(Concern.id).filter_by(workflow_id=workflow_id, judged=False).where(Concern.last_seen_at > started)
    with reading() as session:
        workable = [issue for issue in issues.open_issues(workflow_id) if issue.workable]
        return (
            any(issue.opened_at > ended or (issue.last_step_run_id and _had_a_turn(workflow_id)) for issue in workable)
            or session.exec(leads.limit(1)).first() is not None
            or any(map(triage.is_news, session.exec(bad.order_by(col(StepRun.id).desc()).limit(_MOST_READ)).all()))
        )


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


def _had_a_turn(workflow_id: str) -> bool:
    """Whether Technical's last review was one that a model finished, and so left work for the next."""
    last = reviews.last_ended(workflow_id, TECHNICAL)
    return bool(last and last.status == "completed" and last.requests)
