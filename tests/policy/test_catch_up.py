from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise
from zoneinfo import ZoneInfo

import pytest

from prefect_pulse.policy.catch_up import is_missed, latest_time, must_ask
from prefect_pulse.policy.fix_limit import earliest_fix_run
from prefect_pulse.policy.local_time import cron_times

PARIS = ZoneInfo("Europe/Paris")
SECOND, MINUTE, HOUR = timedelta(seconds=1), timedelta(minutes=1), timedelta(hours=1)


def utc(text):
    return datetime.fromisoformat(f"2027-{text}").replace(tzinfo=UTC)


@pytest.mark.parametrize(
    ("cron", "after", "now", "latest"),
    [
        ("0 7 * * MON", "01-01 00:00", "01-20 00:00", "01-18 06:00"),
        ("0 7 * * MON", "01-01 00:00", "01-18 06:00", "01-18 06:00"),
        ("0 7 * * MON", "01-18 06:00", "01-25 05:59", None),
        ("0 7 * * MON", "01-20 00:00", "01-19 00:00", None),
        ("* * * * *", "01-01 00:00", "12-30 10:15:30", "12-30 10:15"),
        ("30 2 * * *", "03-27 01:30", "03-28 05:00", "03-28 01:00"),
        ("30 2 * * *", "10-31 00:30", "10-31 05:00", None),
    ],
)
def test_only_the_latest_time_that_has_come_and_has_not_run_is_due(cron, after, now, latest):
    assert latest_time(cron, PARIS, utc(after), utc(now)) == (latest and utc(latest))


@pytest.mark.parametrize("night", ["03-27 23:00", "10-30 23:00"])
@pytest.mark.parametrize(("cron", "gap"), [("*/5 * * * *", 5 * MINUTE), ("15 * * * *", HOUR)])
def test_a_schedule_for_every_hour_keeps_its_rhythm_when_clocks_change(night, cron, gap):
    times = list(islice(cron_times(cron, utc(night), PARIS), 60))

    assert {later - earlier for earlier, later in pairwise(times)} == {gap}
    assert all(latest_time(cron, PARIS, earlier, later) == later for earlier, later in pairwise(times))


@pytest.mark.parametrize(
    ("effects", "late", "asks"),
    [
        (["none", "none"], 200 * HOUR, False),
        (["none", "outward"], 12 * HOUR, False),
        (["none", "outward"], 12 * HOUR + SECOND, True),
        (["spend"], 13 * HOUR, True),
        ([None], 13 * HOUR, True),
    ],
)
def test_a_run_over_twelve_hours_late_asks_first_unless_it_is_harmless(effects, late, asks):
    assert must_ask(effects, utc("01-01 00:00"), utc("01-01 00:00") + late) is asks


@pytest.mark.parametrize(("every", "grace"), [(MINUTE, MINUTE), (30 * MINUTE, 5 * MINUTE), (24 * HOUR, 2.4 * HOUR)])
def test_a_run_is_missed_only_after_its_grace(every, grace):
    seen = utc("01-01 00:00")

    assert not is_missed(every, seen, seen + every + grace)
    assert is_missed(every, seen, seen + every + grace + SECOND)


@pytest.mark.parametrize(("ago", "wait"), [([], 0), ([1], 2), ([3, 6], 0), ([3, 6, 9], 15), ([1, 20, 23], 2)])
def test_fix_runs_are_three_hours_apart_and_three_in_a_day(ago, wait):
    now = utc("01-02 00:00")

    assert earliest_fix_run([now - hours * HOUR for hours in ago], now) == now + wait * HOUR
