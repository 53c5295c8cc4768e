from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

from prefect_pulse.metrics.built_in import built_in
from prefect_pulse.workflow.metric import BuiltInSource

START = datetime(2027, 3, 1, 12, tzinfo=UTC)


def values(name, runs, now):
    return [found.value for found in built_in(BuiltInSource(builtin=name), runs, now)]


def test_with_no_runs_there_is_no_value():
    assert values("success_rate", [], START) == []


def test_the_success_rate_is_that_of_the_last_twenty_runs_at_the_end_of_each_day():
    runs = [(START, False)] * 5 + [(START + timedelta(1), True)] * 15 + [(START + timedelta(3), True)] * 5
    assert values("success_rate", runs, START + timedelta(3)) == [0, 75, 75, 100]


def test_the_hours_since_a_good_run_grow_through_bad_ones():
    runs = [(START, True), (START + timedelta(1), False)]
    assert values("hours_since_good_run", runs, START + timedelta(2)) == [12, 36, 48]


def test_a_run_falls_on_the_owners_day():
    now = START.astimezone(ZoneInfo("Pacific/Auckland"))
    [found] = built_in(BuiltInSource(builtin="success_rate"), [(START, True)], now)
    assert found.day == date(2027, 3, 2)
