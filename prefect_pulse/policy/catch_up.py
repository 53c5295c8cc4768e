"""Normal schedules after downtime, and runs that never came."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from prefect_pulse.policy.local_time import TICK, cron_times
from prefect_pulse.workflow.plan import Effects

TOO_LATE_TO_RUN_UNASKED = timedelta(hours=12)
_LEAST_GRACE = timedelta(minutes=5)


def latest_time(cron: str, zone: ZoneInfo, after: datetime, now: datetime) -> datetime | None:
    """The last of the schedule's times that is later than `after`, and has come. Earlier ones are never run."""
    look_back = timedelta(minutes=1)
    while True:  # Looks back twice as far each time, so a year of downtime costs no more than a day.
        start, latest = max(after + TICK, now - look_back), None
        for time in cron_times(cron, start, zone):
            if time > now:
                break
            latest = time
        if latest or start == after + TICK:
            return latest
        look_back *= 2


def must_ask(effects: Sequence[Effects | None], due: datetime, now: datetime) -> bool:
    return now - due > TOO_LATE_TO_RUN_UNASKED and any(it != "none" for it in effects)


def is_missed(expect_every: timedelta, last_seen: datetime, now: datetime) -> bool:
    """With a tenth of the interval as grace, since no run ends exactly when the last one did."""
    return now > last_seen + expect_every + max(expect_every / 10, min(_LEAST_GRACE, expect_every))
