"""When each workflow's next pass is."""

from dataclasses import replace
from datetime import datetime, timedelta

from sqlmodel import col, func, select

from prefect_pulse import clock
from prefect_pulse.ledger import events
from prefect_pulse.ledger.database import reading, writing
from prefect_pulse.ledger.tables import Pass, Registration
from prefect_pulse.policy import schedule
from prefect_pulse.policy.schedule import NextPulse, Outlook, Timing
from prefect_pulse.wording import one_line
from prefect_pulse.workflow.pulse_block import PassSchedule

ON_TIME = timedelta(hours=1)


def next_pulse(workflow_id: str, settings: PassSchedule) -> NextPulse:
    with reading() as session:
        row = session.get_one(Registration, workflow_id)
    if row.chosen_at is None or row.chosen_under != _terms(settings):
        # The first time, and the first under new settings, is stored too, so that it does not recede.
        fresh = schedule.timer(settings, timing(workflow_id), None, None, clock.now())
        if row.chosen_at and settings.mode == "self":
            fresh = replace(fresh, reason="the schedule's settings have changed")
        row = _store(workflow_id, settings, fresh)
    assert row.chosen_at
    chosen = NextPulse(row.chosen_at, row.chosen_reason)
    early = NextPulse(row.early_at, row.early_reason) if row.early_at else None
    first = schedule.timer(settings, timing(workflow_id), chosen, early, clock.now())
    return replace(first, at=first.at.replace(microsecond=0))  # Prefect's schedules count in seconds.


def due_for(workflow_id: str, settings: PassSchedule, now: datetime) -> datetime | None:
    """The scheduled start of an automatic pass that begins now, or None if none is due.

    A catch-up counts from when it really starts. Otherwise its daily guard would have run out already.
    """
    at = next_pulse(workflow_id, settings).at
    if at > now:
        return None
    return at if now - at <= ON_TIME else now.replace(microsecond=0)


def choose(workflow_id: str, settings: PassSchedule, outlook: Outlook) -> None:
    starts = _last_starts(workflow_id)
    outlook = replace(outlook, last_gap=starts[0] - starts[1] if len(starts) == 2 else None)
    _store(workflow_id, settings, schedule.choose_next(settings, timing(workflow_id), outlook, clock.now()))


def request_early(workflow_id: str, reason: str) -> None:
    with writing() as session:
        row = session.get_one(Registration, workflow_id)
        if row.early_at is None:
            row.early_at, row.early_reason = clock.now(), one_line(reason, 200)
            events.add(workflow_id, "pulse.pass.requested", reason=row.early_reason, filed=True)


def clear_early(workflow_id: str) -> None:
    with writing() as session:
        session.get_one(Registration, workflow_id).early_at = None


def timing(workflow_id: str) -> Timing:
    with reading() as session:
        automatic = session.exec(select(func.max(Pass.scheduled_for)).where(Pass.workflow_id == workflow_id)).one()
    return Timing(last_automatic_start=automatic, last_pass_start=next(iter(_last_starts(workflow_id)), None))


def _store(workflow_id: str, settings: PassSchedule, chosen: NextPulse) -> Registration:
    with writing() as session:
        row = session.get_one(Registration, workflow_id)
        row.chosen_at, row.chosen_reason, row.chosen_under = chosen.at, chosen.reason, _terms(settings)
    return row


def _terms(settings: PassSchedule) -> str:
    return settings.model_dump_json(include={"mode", "cron", "timezone"})


def _last_starts(workflow_id: str) -> list[datetime]:
    starts = select(Pass.started_at).filter_by(workflow_id=workflow_id, kind="pass").order_by(col(Pass.id).desc())
    with reading() as session:
        return list(session.exec(starts.limit(2)))
