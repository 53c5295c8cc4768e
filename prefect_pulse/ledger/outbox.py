"""What the owner is to be told. It is written in the same transaction as the fact, so it cannot be lost."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta

from sqlmodel import col, delete, select, update

from prefect_pulse import clock
from prefect_pulse.ledger import leases, whereabouts
from prefect_pulse.ledger.database import reading, writing
from prefect_pulse.ledger.tables import Notice

FIRST_WAIT, LONGEST_WAIT = timedelta(minutes=1), timedelta(hours=1)
TRIED_FOR = timedelta(days=7)
LEAST_TRIES = 10
"""A machine that was off for a week may come up before its network does."""
KEPT_FOR = timedelta(days=30)
WAITS_FOR_A_NOTIFIER = timedelta(hours=1)
"""A command may lack the PULSE_NOTIFY that `pulse serve` has, so it does not drop a fresh notice."""

_FAILING = "notifier"
_PERHAPS = "?"
"""In `delivered_to`, it follows an address that was sent the notice and has given no answer."""
_RECIPIENT = "/"
"""In `delivered_to`, it joins an address to one of its recipients that has the notice."""


def post(workflow_id: str, key: str, title: str, body: str = "") -> None:
    with writing() as session:
        session.add(Notice(workflow_id=workflow_id, key=key, title=title, body=body))


def post_summary(workflow_id: str, title: str, body: str, since: datetime) -> None:
    """One message in place of those that a pass gave rise to. Call it before the review lease is let go."""
    with writing():
        unsaid = []
        for notice in (notice for notice in _unsent(workflow_id) if notice.at >= since):
            notice.send_at = None
            # A summary lists what is asked, but not all else, such as that an answer was cut off meanwhile.
            if not notice.key.startswith("decision/") and notice.title not in f"{title}\n{body}":
                unsaid.append(f"{notice.title} {notice.body}".rstrip())
        post(workflow_id, "summary", title, "\n".join([*unsaid, body]))  # First, since a long message is cut short.


def raise_alarm(workflow_id: str, key: str, title: str) -> None:
    """Announces a problem, unless it is already standing."""
    with writing() as session:
        alarm = _standing(workflow_id, key) or Notice(workflow_id=workflow_id, key=key, title=title, standing=True)
        alarm.title = title
        session.add(alarm)


def clear_alarm(workflow_id: str, key: str) -> None:
    if _standing(workflow_id, key):
        with writing():
            if alarm := _standing(workflow_id, key):
                alarm.standing = False


def set_alarms(workflow_id: str, prefix: str, problems: Mapping[str, str]) -> None:
    """Makes these the only standing problems whose keys start with `prefix`."""
    for alarm in alarms(workflow_id):
        if alarm.key.startswith(prefix) and alarm.key not in problems:
            clear_alarm(workflow_id, alarm.key)
    for key, title in problems.items():
        raise_alarm(workflow_id, key, title)


def alarms(workflow_id: str) -> list[Notice]:
    with reading() as session:
        standing = select(Notice).where(Notice.workflow_id == workflow_id, col(Notice.standing))
        return list(session.exec(standing.order_by(col(Notice.id))))


def workflows_with_due() -> list[str]:
    """Not another machine's, since only a workflow's folder says where its notices go."""
    with reading() as session:
        waiting = set(session.exec(select(Notice.workflow_id).where(col(Notice.send_at) <= clock.now())))
    return sorted(filter(whereabouts.is_here, waiting))


def due(workflow_id: str) -> list[Notice]:
    """None during a pass, whose summary may take their place."""
    with writing():  # So that the pass cannot end between the two questions.
        notices = [] if leases.live(leases.review_lease(workflow_id)) else _unsent(workflow_id)
        return [notice for notice in notices if notice.send_at and notice.send_at <= clock.now()]


def begin_sending(notices: Iterable[Notice], address: str) -> None:
    """Written before the send, so that whoever sends them again knows that they may have arrived."""
    _note(notices, address, address + _PERHAPS)


def may_have_arrived(notice: Notice, address: str) -> bool:
    return address + _PERHAPS in notice.delivered_to


def recipients_reached(notice: Notice, address: str) -> frozenset[str]:
    start = address + _RECIPIENT
    return frozenset(it.removeprefix(start) for it in notice.delivered_to if it.startswith(start))


def mark_reached(notices: Iterable[Notice], address: str, recipients: Iterable[str]) -> None:
    """These have them, and the address's other recipients may."""
    _note(notices, address, address + _PERHAPS, *(address + _RECIPIENT + it for it in recipients))


def mark_refused(notices: Iterable[Notice], address: str) -> None:
    _note(notices, address)


def mark_delivered(notices: Iterable[Notice], address: str) -> None:
    _note(notices, address, address)


def end_attempt(workflow_id: str, notices: Sequence[Notice], addresses: set[str], problems: Mapping[str, str]) -> None:
    """Puts off what some address still lacks. `problems` says what went wrong at each address that failed."""
    now = clock.now()
    with writing() as session:
        for row in (session.get_one(Notice, notice.id) for notice in notices):
            is_given_up = row.at < now - TRIED_FOR and row.attempts + 1 >= LEAST_TRIES
            is_over = addresses <= set(row.delivered_to) or is_given_up or row.send_at is None
            row.send_at = None if is_over else now + min(FIRST_WAIT * 2 ** min(row.attempts, 10), LONGEST_WAIT)
            row.attempts += 1
        if problems:
            raise_alarm(workflow_id, _FAILING, f"Notices are not getting through. {' '.join(problems.values())}")
        if alarm := _standing(workflow_id, _FAILING):
            # It is for the addresses that work. The others would get it only once it was no longer true.
            alarm.delivered_to = sorted({*alarm.delivered_to, *problems})
            if not problems and not any(notice.attempts for notice in _unsent(workflow_id)):
                alarm.standing, alarm.send_at = False, None
        _prune(workflow_id)


def drop_unaddressed(workflow_id: str, notices: Sequence[Notice]) -> None:
    """With no notifier, notices lapse, so that the day one is set brings no flood."""
    now = clock.now()
    stale = [it.id for it in notices if it.at < now - (TRIED_FOR if it.attempts else WAITS_FOR_A_NOTIFIER)]
    if stale:
        with writing() as session:
            session.exec(update(Notice).where(col(Notice.id).in_(stale)).values(send_at=None))
            if not any(notice.attempts for notice in _unsent(workflow_id)):
                clear_alarm(workflow_id, _FAILING)
            _prune(workflow_id)


def _note(notices: Iterable[Notice], address: str, *known: str) -> None:
    with writing() as session:
        for row in (session.get_one(Notice, notice.id) for notice in notices):
            row.delivered_to = [*(it for it in row.delivered_to if it != address + _PERHAPS), *known]


def _unsent(workflow_id: str) -> list[Notice]:
    unsent = select(Notice).where(Notice.workflow_id == workflow_id, col(Notice.send_at).is_not(None))
    with reading() as session:
        return list(session.exec(unsent.order_by(col(Notice.id))))


def _prune(workflow_id: str) -> None:
    over = delete(Notice).filter_by(workflow_id=workflow_id, standing=False, send_at=None)
    with writing() as session:
        session.exec(over.where(col(Notice.at) < clock.now() - KEPT_FOR))


def _standing(workflow_id: str, key: str) -> Notice | None:
    return next((alarm for alarm in alarms(workflow_id) if alarm.key == key), None)
