"""Concerns, grouped by step and gist. They are leads: nothing here turns one into an issue."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from sqlmodel import col, delete, select, update

from prefect_pulse import clock
from prefect_pulse.ledger import events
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
        is_new = False
        for text in texts:
            same = select(Concern).where(own, Concern.step == step, Concern.gist == gist(text))
            concern = session.exec(same).first() or Concern(
                workflow_id=workflow_id, step=step, gist=gist(text), text=""
            )
            concern.text, concern.last_seen_at = text, clock.now()
            concern.times += 1
            is_new |= concern.times == 1
            session.add(concern)
        if is_new:
            events.add(workflow_id, "pulse.concern.raised", step=step)


def leads(workflow_id: str) -> list[Concern]:
    """Those not yet judged, then those seen again since the previous pass started."""
    with reading() as session:
        starts = select(Pass.started_at).filter_by(workflow_id=workflow_id, kind="pass").order_by(col(Pass.id).desc())
        since = session.exec(starts.offset(1).limit(1)).first()
        own = select(Concern).filter_by(workflow_id=workflow_id).order_by(col(Concern.last_seen_at).desc()).limit(MOST)
        again = own.where(Concern.last_seen_at >= since) if since else own
        return [*session.exec(own.filter_by(judged=False)), *session.exec(again.filter_by(judged=True))][:MOST]


def get(ref: str, workflow_id: str) -> Concern:
    with reading() as session:
        return Concern.by_ref(session, ref, workflow_id)


def last_seen(workflow_id: str, step: str, text: str) -> datetime | None:
    same = select(Concern.last_seen_at).filter_by(workflow_id=workflow_id, step=step, gist=gist(text))
    with reading() as session:
        return session.exec(same).first()


def forget(workflow_id: str, step: str, text: str) -> None:
    with writing() as session:
        session.exec(delete(Concern).filter_by(workflow_id=workflow_id, step=step, gist=gist(text)))


def mark_judged(workflow_id: str, seen_by: datetime) -> None:
    with writing() as session:
        new = (col(Concern.workflow_id) == workflow_id, ~col(Concern.judged), col(Concern.last_seen_at) <= seen_by)
        session.exec(update(Concern).where(*new).values(judged=True))
