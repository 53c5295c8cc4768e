"""When the next pass runs, and why."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from itertools import islice, pairwise, takewhile

from prefect_pulse.policy.local_time import (
    TICK,
    cron_times,
    earliest_wall_time,
    later,
    moment_of,
    on_the_hour,
    wall_time,
)
from prefect_pulse.wording import count, one_line
from prefect_pulse.workflow.pulse_block import PassSchedule

USUAL_HOUR = time(6)
_EVERY_MORNING = f"0 {USUAL_HOUR.hour} * * *"
_DAY = timedelta(days=1)


@dataclass(frozen=True)
class NextPulse:
    at: datetime
    reason: str
    """Completes "Next Pulse: Fri 07:00, because ..."."""


@dataclass(frozen=True)
class Proposal:
    at: str
    """As a model typed it: an ISO date or date-time (local, unless it has an offset), or nonsense."""
    reason: str


@dataclass(frozen=True)
class Timing:
    """What the guards count from."""

    last_automatic_start: datetime | None
    """The scheduled start of the last automatic pass."""
    last_pass_start: datetime | None
    """The start of the last pass of any kind, one that is just ending included."""


@dataclass(frozen=True)
class Outlook:
    """What a pass knows, as it ends, about when there will be something to learn."""

    broken: bool = False
    off_track: bool = False
    last_gap: timedelta | None = None
    """Between the last two passes."""
    earliest_check: date | None = None
    """The first check date of a work item."""
    proposal: Proposal | None = None


def choose_next(settings: PassSchedule, timing: Timing, outlook: Outlook, now: datetime) -> NextPulse:
    """The time that a pass records as it ends. It is after `now`."""
    window = _Window.after(now, settings, timing)
    if cron := _fixed_cron(settings):
        return _by_cron(cron, window)
    choice = _by_rhythm(outlook, timing.last_pass_start or now, window)
    if outlook.proposal:
        choice = _by_proposal(outlook.proposal, choice, window)
    return _in_time_for_check(choice, outlook.earliest_check, window)


def timer(
    settings: PassSchedule, timing: Timing, chosen: NextPulse | None, early: NextPulse | None, now: datetime
) -> NextPulse:
    """The earliest of the chosen time, the weekly deadline and an early request, within the daily guard.

    Only a missing `chosen` makes it depend on `now`, so an overdue time stays in the past.
    """
    guard = earliest_automatic(settings, timing.last_automatic_start)
    if chosen is None:
        chosen = _first_time(_Window.after(now, settings, timing))
    elif guard and chosen.at < guard and (cron := _fixed_cron(settings)):
        chosen = _by_cron(cron, _Window.after(chosen.at, settings, timing))
    deadline = _deadline(settings, timing)
    overdue = NextPulse(deadline, _at_most(settings)) if deadline else None
    first = min(filter(None, (chosen, early, overdue)), key=lambda candidate: candidate.at)
    if guard and first.at < guard:
        return NextPulse(guard, f"{first.reason}, and {_at_least(settings)}")
    return NextPulse(first.at.astimezone(UTC), first.reason)


def earliest_automatic(settings: PassSchedule, last_automatic_start: datetime | None) -> datetime | None:
    """The daily guard: no automatic pass starts before this."""
    if last_automatic_start is None:
        return None
    # A 02:30 that clocks skipped ran at 03:00. Counting from 03:00 would forbid tomorrow's 02:30.
    return later(earliest_wall_time(last_automatic_start, settings.zone), settings.min_interval, settings.zone)


def overridden_by_guards(settings: PassSchedule, now: datetime) -> str | None:
    """A warning for a fixed cron whose times, over the coming year, the guards would not leave alone."""
    if not (cron := _fixed_cron(settings)):
        return None
    for start, following in pairwise(islice(cron_times(cron, now, settings.zone), 367)):
        window = _Window.after(start, settings, Timing(start, start))
        if following < window.opens:
            return f'Pulse will skip some times of "{cron}", because {_at_least(settings)}.'
        if following > window.closes:
            return f'Pulse will add passes between the times of "{cron}", because {_at_most(settings)}.'
    return None


@dataclass(frozen=True)
class _Window:
    """The times to come that both guards allow, its ends included."""

    settings: PassSchedule
    now: datetime
    opens: datetime
    closes: datetime

    @classmethod
    def after(cls, now: datetime, settings: PassSchedule, timing: Timing) -> "_Window":
        now = now.astimezone(UTC)
        opens = max(now + TICK, earliest_automatic(settings, timing.last_automatic_start) or now)
        closes = _deadline(settings, timing)
        if closes is None or closes <= now:
            closes = later(wall_time(now, settings.zone), settings.max_interval, settings.zone)
        return cls(settings, now, opens, max(opens, closes))

    def date_of(self, moment: datetime) -> date:
        return wall_time(moment, self.settings.zone).date()

    def morning(self, day: date) -> datetime:
        return moment_of(datetime.combine(day, USUAL_HOUR), self.settings.zone)

    def next_time(self, cron: str) -> datetime:
        """Its first time that the daily guard allows. It may be past the deadline."""
        return next(cron_times(cron, self.opens, self.settings.zone))

    @property
    def last_hour(self) -> datetime:
        """The deadline counts from a real start, which is a little late: rounding keeps that from adding up."""
        return max(self.opens, on_the_hour(self.closes, self.settings.zone))

    @property
    def soonest(self) -> datetime:
        """The end of the daily guard or, when that is over, the next usual hour."""
        return self.opens if self.opens > self.now + TICK else self.usual_hour_near(self.opens)

    def usual_hour_near(self, wanted: datetime) -> datetime:
        """In a window too narrow to hold the usual hour, the latest hour, which moves the next window toward it."""
        mornings = takewhile(lambda at: at <= self.closes, cron_times(_EVERY_MORNING, self.opens, self.settings.zone))
        return min(mornings, key=lambda at: abs(at - wanted), default=self.last_hour)


def _deadline(settings: PassSchedule, timing: Timing) -> datetime | None:
    starts = [start.astimezone(UTC) for start in (timing.last_pass_start, timing.last_automatic_start) if start]
    return later(wall_time(max(starts), settings.zone), settings.max_interval, settings.zone) if starts else None


def _fixed_cron(settings: PassSchedule) -> str | None:
    return settings.cron if settings.mode == "fixed" else None


def _first_time(window: _Window) -> NextPulse:
    if cron := _fixed_cron(window.settings):
        return _by_cron(cron, window)
    return NextPulse(window.usual_hour_near(window.opens), "no pass has picked a time yet")


def _by_cron(cron: str, window: _Window) -> NextPulse:
    settings, fixed = window.settings, f'the schedule is fixed at "{cron}"'
    due, allowed = next(cron_times(cron, window.now + TICK, settings.zone)), window.next_time(cron)
    if allowed <= window.closes:
        return NextPulse(allowed, fixed if allowed == due else f"{fixed}, and {_at_least(settings)}")
    # After an early pass on Sunday, waiting for the deadline would block a Monday cron every week. Run it late.
    if later(wall_time(due, settings.zone), settings.min_interval, settings.zone) < allowed:
        return NextPulse(window.opens, f"{fixed}, and {_at_least(settings)}")
    return NextPulse(window.last_hour, _at_most(settings))


def _by_rhythm(outlook: Outlook, last_start: datetime, window: _Window) -> NextPulse:
    days, reason = _pace(outlook)
    wanted = window.morning(window.date_of(last_start) + timedelta(days=days))
    at = window.usual_hour_near(wanted)
    if wanted > window.closes:
        return NextPulse(at, f"{reason}, but {_at_most(window.settings)}")
    if window.now < wanted < window.opens:
        return NextPulse(at, f"{reason}, and {_at_least(window.settings)}")
    return NextPulse(at, reason)


def _pace(outlook: Outlook) -> tuple[int, str]:
    """How many days to wait, and why."""
    if outlook.broken:
        return 1, "something is broken"
    if outlook.off_track:
        return 1, "the goal is off track"
    if outlook.last_gap is None:
        return 1, "there has been only one pass so far"
    return round(2 * max(outlook.last_gap, _DAY) / _DAY), "nothing needs an earlier look"


def _by_proposal(proposal: Proposal, otherwise: NextPulse, window: _Window) -> NextPulse:
    at, typed = _read_time(proposal.at, window), one_line(proposal.at, 40)
    reason = one_line(proposal.reason, 200).removeprefix("because ").rstrip(".") or "the model proposed it"
    if at is None:
        return NextPulse(otherwise.at, f'{otherwise.reason} (the proposed "{typed}" is not a date, and was set aside)')
    if at <= window.now:
        return NextPulse(window.soonest, f"{reason} (the proposed {typed} is in the past)")
    if at < window.opens:
        return NextPulse(window.opens, f"{reason} (the proposed {typed} is too soon: {_at_least(window.settings)})")
    if at > window.closes:
        latest = window.usual_hour_near(window.closes)
        return NextPulse(latest, f"{reason} (the proposed {typed} is too late: {_at_most(window.settings)})")
    return NextPulse(at, reason)


def _read_time(text: str, window: _Window) -> datetime | None:
    try:
        typed = datetime.fromisoformat(text.strip())
    except ValueError:
        return None
    with suppress(ValueError):
        typed = datetime.combine(date.fromisoformat(text.strip()), USUAL_HOUR)
    # A change of zone overflows in the years 1 and 9999. These two are leap years, so any date exists in them.
    typed = typed.replace(year=min(max(typed.year, 4), 9996))
    return typed.astimezone(UTC) if typed.tzinfo else moment_of(typed, window.settings.zone)


def _in_time_for_check(choice: NextPulse, check: date | None, window: _Window) -> NextPulse:
    if check is None or not window.date_of(window.now) <= check < window.date_of(choice.at):
        return choice
    at = max(window.morning(check), window.soonest)
    return NextPulse(at, f"a work item is due for its check on {check.day} {check:%b}") if at < choice.at else choice


def _at_least(settings: PassSchedule) -> str:
    return f"automatic passes are at least {_length(settings.min_interval)} apart"


def _at_most(settings: PassSchedule) -> str:
    return f"passes are at most {_length(settings.max_interval)} apart"


def _length(interval: timedelta) -> str:
    return f"{interval / timedelta(hours=1):g} hours" if interval % _DAY else count(interval.days, "day")
