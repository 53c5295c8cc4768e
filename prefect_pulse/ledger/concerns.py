"""Concerns, grouped by step and gist. They are leads: nothing here turns one into an issue."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from sqlmodel import col, delete, or_, select, update

from prefect_pulse import clock
from prefect_pulse.ledger.database import reading, writing
from prefect_pulse.ledger.tables import Concern, Pass
from prefect_pulse.policy.concerns import gist

MOST = 50
REMEMBERED_FOR = timedelta(days=90)


def report(workflow_id: str, step: str, texts: Iterable[str]) -> None:
    with writing() as session:
        own = col(Concern.workflow_id) == workflow_id
        forgotten = col(Concern.last_seen_at) < clock.now() - REMEMBERED_FOR
        session.exec(delete(Concern).where(own, col(Concern.judged), forgotten))
        for text in texts:
            same = select(Concern).where(own, Concern.step == step, Concern.gist == gist(text))
            concern = session.exec(same).first() or Concern(
                workflow_id=workflow_id, step=step, gist=gist(text), text=""
            )
            concern.text, concern.last_seen_at = text, clock.now()
            concern.times += 1
            session.add(concern)


def leads(workflow_id: str) -> list[Concern]:
    """Those not yet judged, then those seen again since the previous pass started."""
    with reading() as session:
        starts = select(Pass.started_at).where(Pass.workflow_id == workflow_id).order_by(col(Pass.id).desc())
        since = session.exec(starts.offset(1).limit(1)).first()
        found = select(Concern).where(Concern.workflow_id == workflow_id)
        if since:
            found = found.where(or_(~col(Concern.judged), col(Concern.last_seen_at) >= since))
        return list(session.exec(found.order_by(col(Concern.judged), col(Concern.last_seen_at).desc()).limit(MOST)))


def mark_judged(workflow_id: str, seen_by: datetime) -> None:
    with writing() as session:
        new = (col(Concern.workflow_id) == workflow_id, ~col(Concern.judged), col(Concern.last_seen_at) <= seen_by)
        session.exec(update(Concern).where(*new).values(judged=True))
