"""Calendar work in a time zone. Moments go in aware and come out in UTC; a wall time is naive."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim

TICK = timedelta.resolution


def wall_time(moment: datetime, zone: ZoneInfo) -> datetime:
    return moment.astimezone(zone).replace(tzinfo=None)


def earliest_wall_time(moment: datetime, zone: ZoneInfo) -> datetime:
    """The same, except that the moment when clocks jump from 02:00 to 03:00 reads as 02:00."""
    return wall_time(moment - TICK, zone) + TICK


def moment_of(wall: datetime, zone: ZoneInfo) -> datetime:
    """A wall time that occurs twice means the first; one that clocks skip means the moment they jump."""
    while wall_time(moment := wall.replace(tzinfo=zone, fold=0).astimezone(UTC), zone) != wall:
        wall = wall.replace(second=0, microsecond=0) + timedelta(minutes=1)
    return moment


def later(wall: datetime, interval: timedelta, zone: ZoneInfo) -> datetime:
    """Whole days move the date and keep the local time. What is left over is elapsed time."""
    days = timedelta(days=interval.days)
    return moment_of(wall + days, zone) + (interval - days)


def on_the_hour(moment: datetime, zone: ZoneInfo) -> datetime:
    wall = wall_time(moment, zone)
    return moment - timedelta(minutes=wall.minute, seconds=wall.second, microseconds=wall.microsecond)


def cron_times(cron: str, start: datetime, zone: ZoneInfo) -> Iterator[datetime]:
    """The times of a cron expression from `start` on, itself included.

    One for every hour follows elapsed time, so that a poller does not pause for the hour that clocks repeat.
    """
    before = start.astimezone(UTC) - TICK
    if cron.split()[-4] == "*":
        moments = (time.astimezone(UTC) for time in CronSim(cron, before.astimezone(zone)))
    else:
        moments = (moment_of(wall, zone) for wall in CronSim(cron, wall_time(before, zone)))
    for moment in moments:
        if moment >= start:
            yield moment
            start = moment + TICK
