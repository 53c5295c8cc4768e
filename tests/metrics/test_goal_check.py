import random
from datetime import date, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prefect_pulse.metrics.goal_check import GoalCheck, check_goal
from prefect_pulse.workflow.metric import Metric

TODAY = date(2027, 1, 20)
JUNE = date(2027, 6, 30)


def ending(values, ago=0, every=1):
    return {TODAY - timedelta(days=ago + every * back): value for back, value in enumerate(reversed(values))}


def line(last, a_week, days=100):
    return [last - a_week * back / 7 for back in reversed(range(days))]


def check(values, **fields):
    return check_goal(Metric(id="signups", **fields), values if isinstance(values, dict) else ending(values), TODAY)


@pytest.mark.parametrize(
    ("values", "goal", "state", "reason"),
    [
        (
            line(24, 0.3),
            {"target": 40, "target_date": JUNE},
            "off_track",
            "About 24 a day and rising by 0.3 a week: 30.9 by 30 Jun 2027, short of 40.",
        ),
        (
            line(24, 1),
            {"target": 40, "target_date": JUNE},
            "on_track",
            "About 24 a day and rising by 1 a week: 47 by 30 Jun 2027, meeting the target of 40.",
        ),
        (
            line(45, -3),
            {"target": 40, "target_date": JUNE},
            "off_track",
            "About 45 a day and falling by 3 a week: 0 by 30 Jun 2027, short of 40.",
        ),
        (
            line(24, 1),
            {"target": 40, "target_date": date(2027, 1, 1)},
            "off_track",
            "About 24 a day and rising by 1 a week: short of 40, which was due on 1 Jan 2027.",
        ),
        (
            line(24, 1.5),
            {"target": 40},
            "on_track",
            "About 24 a day and rising by 1.5 a week: it reaches 40 in about 11 weeks.",
        ),
        (
            line(24, 0.1),
            {"target": 40},
            "off_track",
            "About 24 a day and rising by 0.1 a week: short of 40 for over a year at this pace.",
        ),
        (line(24, -1), {"target": 40}, "off_track", "About 24 a day and falling by 1 a week: short of 40."),
        (line(24, 0), {}, "no_target", "About 24 a day and steady: no target is set."),
        (
            line(0, 0),
            {"target": 0, "direction": "decrease"},
            "on_track",
            "About 0 a day and steady: meeting the target of 0.",
        ),
        (
            line(9, 0),
            {"target": 5, "direction": "decrease"},
            "off_track",
            "About 9 a day and steady: above the target of 5.",
        ),
        (
            line(0.95, 0),
            {"target": 0.95, "kind": "rate"},
            "on_track",
            "About 0.95 and steady: meeting the target of 0.95.",
        ),
        (line(99.86, 0), {"target": 99.9, "kind": "rate"}, "off_track", "About 99.9 and steady: just short of 99.9."),
        (
            line(42, 0),
            {"target": 40, "direction": "maintain"},
            "on_track",
            "About 42 a day and steady: within 10% of 40.",
        ),
        (
            line(42, 1),
            {"target": 40, "direction": "maintain", "target_date": JUNE},
            "off_track",
            "About 42 a day and rising by 1 a week: 65 by 30 Jun 2027, more than 10% above 40.",
        ),
        (
            line(900, 14),
            {"target": 1000, "kind": "level", "target_date": JUNE},
            "on_track",
            "At 900 and rising by 14 a week: 1,222 by 30 Jun 2027, meeting the target of 1,000.",
        ),
        (
            [890, 900],
            {"target": 1000, "kind": "level"},
            "on_track",
            "At 900 and rising by 70 a week: it reaches 1,000 in about 2 weeks.",
        ),
        ([0], {"target": 40}, "off_track", "About 0 a day, with too few values for a trend: short of 40."),
        ([10, 20], {"target": 40}, "off_track", "About 20 a day, with too few values for a trend: short of 40."),
    ],
)
def test_the_trend_is_judged_against_the_target(values, goal, state, reason):
    result = check(values, **goal)
    assert (result.state, result.reason) == (state, reason)


def test_no_values_is_not_measured_and_future_values_do_not_count():
    nothing = GoalCheck(metric="signups", state="not_measured", reason="There are no values yet.")
    assert check({}, target=0) == check(ending([50], ago=-1), target=40) == nothing


def test_a_metric_that_stops_arriving_is_neither_zero_nor_on_track():
    assert check(ending([50] * 30, ago=10), target=40) == GoalCheck(
        metric="signups",
        state="not_measured",
        reason="No value has arrived since 10 Jan 2027, 10 days ago.",
        current=None,
        latest_on=date(2027, 1, 10),
        stale=True,
    )


@pytest.mark.parametrize(
    ("every", "fresh_for", "last_fresh"), [(1, None, 3), (7, None, 14), (30, None, 60), (1, "72h", 3), (7, "12h", 1)]
)
def test_a_value_is_as_old_as_the_end_of_its_day(every, fresh_for, last_fresh):
    assert not check(ending([5] * 12, last_fresh, every), fresh_for=fresh_for).stale
    assert check(ending([5] * 12, last_fresh + 1, every), fresh_for=fresh_for).stale


@pytest.mark.parametrize("days", range(21, 100, 6))
def test_a_weekly_rhythm_is_no_trend_whichever_day_it_ends_on(days):
    values = ([10, 150, 10, 10, 10, 10, 10] * 15)[:days]
    assert check(values).reason == "About 30 a day and steady: no target is set."


@pytest.mark.parametrize("spike", [0, 5000])
@pytest.mark.parametrize(("a_week", "state"), [(0, "off_track"), (1.5, "on_track")])
def test_one_spike_on_any_day_does_not_flip_the_state(spike, a_week, state):
    chance = random.Random(0)
    values = [value + chance.gauss(0, 2) for value in line(30, a_week, 60)]
    spiked = ([*values[:day], spike, *values[day + 1 :]] for day in range(60))
    assert {check(each, target=40, target_date=JUNE).state for each in spiked} == {state}


def test_one_jump_in_a_level_is_not_its_pace():
    totals = [value + 500 * (day > 85) for day, value in enumerate(line(200, 7))]
    assert check(totals, kind="level").reason == "At 700 and rising by 7 a week: no target is set."


def test_a_week_of_zeros_is_seen_at_once():
    result = check([50] * 90 + [0] * 7, target=40)
    assert (result.state, result.current) == ("off_track", 0)


def test_rare_events_do_not_round_down_to_nothing():
    assert check([float(day % 5 == 0) for day in range(100)]).current == pytest.approx(0.2, abs=0.1)


@pytest.mark.parametrize("every", [3, 7, 30])
def test_values_that_are_days_apart_still_show_their_trend(every):
    values = ending(line(100, 1, 400)[::-every][::-1], every=every)
    assert check(values).reason == "About 100 and rising by 1 a week: no target is set."


@settings(derandomize=True, deadline=None, database=None)
@given(
    values=st.dictionaries(st.integers(0, 120), st.floats(-1e12, 1e12), min_size=1),
    kind=st.sampled_from(["flow", "level", "rate"]),
    direction=st.sampled_from(["increase", "decrease", "maintain"]),
    due=st.none() | st.dates(),
)
def test_the_current_value_lies_among_the_values_whatever_the_gaps(values, kind, direction, due):
    dated = {TODAY - timedelta(days=ago): value for ago, value in values.items()}
    result = check(dated, kind=kind, direction=direction, target=1, target_date=due, fresh_for="365d")
    assert min(values.values()) <= result.current <= max(values.values())
