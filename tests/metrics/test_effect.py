import subprocess
import sys
from datetime import UTC, date, datetime, time, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import effects
from prefect_pulse import judge_effect
from prefect_pulse.errors import InputError
from prefect_pulse.metrics.effect import smallest_lift
from tests.real_data import needs_real_data

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

SINCE = date(2026, 6, 1)


def day(offset):
    return SINCE + timedelta(offset)


def series(lift=0.0, history=140, days=14, noise=0.04, shape=lambda offset: 100, every=1, seed=0):
    dice = np.random.default_rng(seed)
    return {
        day(offset): shape(offset) * dice.lognormal(0, noise) * (1 + lift * (offset >= 0))
        for offset in range(-history, days, every)
    }


def running_total(gains):
    return dict(zip(gains, 50_000 + np.cumsum(list(gains.values())), strict=True))


@pytest.mark.parametrize(
    ("lift", "direction", "verdict"),
    [
        (0.4, "increase", "worked"),
        (-0.4, "increase", "worse"),
        (0, "increase", "no_effect"),
        (0.4, "decrease", "worse"),
        (-0.4, "decrease", "worked"),
        (0, "decrease", "no_effect"),
        (0.4, "maintain", "worse"),
        (-0.4, "maintain", "worse"),
        (0, "maintain", "no_effect"),
    ],
)
def test_a_change_is_measured_and_judged_by_the_direction(lift, direction, verdict):
    effect = judge_effect(series(lift), SINCE, direction=direction)
    assert effect["verdict"] == effect.verdict == verdict
    assert effect.low < lift < effect.high
    assert effect.estimate == pytest.approx(lift, abs=0.05)


def test_the_reason_gives_the_figures():
    reason = judge_effect(series(0.5, noise=0), SINCE).reason
    assert reason.startswith("Over 14 days, the metric was +50% against the 100 expected (range +")


def test_noise_that_could_hide_a_quarter_more_is_unclear():
    effect = judge_effect(series(noise=0.8), SINCE)
    assert (effect.verdict, effect.low < 0, effect.high > 0.25) == ("unclear", True, True)


def test_a_window_of_busy_weekdays_earns_no_credit():
    weekly = series(shape=lambda offset: 300 if day(offset).weekday() < 5 else 60)
    assert judge_effect(weekly, SINCE, days=5).estimate == pytest.approx(0, abs=0.06)


@pytest.mark.parametrize("growth", [0.015, -0.015])
def test_an_old_trend_earns_neither_credit_nor_blame(growth):
    trend = {"shape": lambda offset: 100 * np.exp(growth * offset), "noise": 0.01}
    assert judge_effect(series(**trend), SINCE).verdict in ("no_effect", "unclear")
    assert judge_effect(series(0.5, **trend), SINCE).verdict == "worked"


def test_a_level_is_judged_by_its_gains_even_across_a_gap():
    assert judge_effect(running_total(series()), SINCE, kind="level").verdict == "no_effect"
    totals = running_total(series(0.5))
    del totals[day(3)], totals[day(4)]
    assert judge_effect(totals, SINCE, kind="level").estimate == pytest.approx(0.5, abs=0.07)


def test_a_burst_that_fades_is_caught():
    burst = series(noise=0.1, shape=lambda offset: 100 * (1 + 2 * 0.5 ** (offset / 2) * (offset >= 0)))
    assert judge_effect(burst, SINCE).verdict == "worked"


def test_a_lift_that_starts_late_is_not_called_no_effect():
    assert judge_effect(series(shape=lambda offset: 170 if offset >= 7 else 100), SINCE).verdict != "no_effect"


def test_good_opening_days_do_not_outweigh_a_collapse():
    values = series(shape=lambda offset: 100 if offset < 0 else 160 if offset < 4 else 30)
    assert judge_effect(values, SINCE).verdict == "worse"


def test_a_small_rate_is_judged_like_any_other_size():
    small, large = (
        judge_effect(series(0.3, shape=lambda _, size=size: size), SINCE, kind="rate") for size in (1e-3, 9)
    )
    assert (small.verdict, small.low) == ("worked", pytest.approx(large.low))


def test_a_loss_that_shrinks_is_a_rise():
    effect = judge_effect(series(-0.5, shape=lambda _: -100), SINCE)
    assert (effect.verdict, effect.estimate) == ("worked", pytest.approx(0.5, abs=0.05))


def test_a_constant_series_has_no_effect():
    effect = judge_effect(series(noise=0), SINCE)
    assert (effect.verdict, effect.estimate) == ("no_effect", pytest.approx(0))


def test_from_nothing_one_event_is_no_news_and_many_have_no_percentage():
    nothing = series(shape=lambda _: 0)
    assert judge_effect(nothing | {SINCE: 1}, SINCE).verdict == "unclear"
    effect = judge_effect(nothing | {day(offset): 6 for offset in range(14)}, SINCE)
    assert (effect.verdict, effect.estimate, effect.low, effect.high) == ("worked", None, None, None)
    assert "about 6 where about 0 was expected" in effect.reason


def test_weekly_rows_are_judged_once_the_last_week_is_in():
    weekly = series(0.6, history=210, days=28, every=7)
    assert judge_effect(weekly, SINCE, 28).verdict == "worked"
    assert judge_effect(weekly, SINCE, 29).verdict == "too_early"
    assert "every 7 days" in judge_effect(weekly, SINCE, 3).reason


@pytest.mark.parametrize("days", [1, 2, 7, 90, 366])
def test_any_window_can_show_a_doubling(days):
    assert judge_effect(series(1, history=800, days=days), SINCE, days).verdict == "worked"


def test_the_window_starts_on_the_date_and_ignores_what_follows():
    assert judge_effect(series(days=13), SINCE).verdict == "too_early"
    assert judge_effect(series() | {day(14): 1e6}, SINCE) == judge_effect(series(), SINCE)


def test_values_after_today_are_not_counted():
    assert judge_effect(series(0.5), SINCE, today=day(12)).verdict == "too_early"


def test_overdue_values_are_waited_for_a_week():
    assert judge_effect(series(days=3), SINCE, today=day(20)).verdict == "too_early"
    late = judge_effect(series(days=3), SINCE, today=day(21))
    assert (late.verdict, late.estimate) == ("unclear", None)
    assert "3 values of the usual 14" in late.reason
    assert judge_effect(series(0.5, days=12), SINCE, today=day(21)).verdict == "worked"


def test_short_or_stale_history_asks_for_an_export():
    assert judge_effect(series(1, history=28), SINCE).verdict == "worked"
    stale = {when: value for when, value in series(1).items() if not day(-30) <= when < SINCE}
    for values in (series(1, history=27), series(1, history=0), series(1, history=35, every=7), stale):
        effect = judge_effect(values, SINCE)
        assert (effect.verdict, "export" in effect.reason) == ("unclear", True)


def test_dates_may_be_text_or_moments_in_any_order_and_blanks_are_gaps():
    values = series(0.3)
    del values[day(-5)], values[day(2)]
    as_text = {str(when): value for when, value in reversed(values.items())} | {day(-5): None, day(2): float("nan")}
    as_moments = {datetime.combine(when, time(9), UTC): value for when, value in values.items()}
    assert judge_effect(as_text, "2026-06-01T09:00") == judge_effect(as_moments, SINCE) == judge_effect(values, SINCE)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"days": 0}, "from 1 to 366"),
        ({"days": 367}, "from 1 to 366"),
        ({"days": 1.5}, "whole number"),
        ({"kind": "levl"}, 'Did you mean "level"'),
        ({"direction": "up"}, "increase, decrease, maintain"),
        ({"since": "soon"}, "not a clear date"),
        ({"values": [1, 2]}, "mapping of date to number"),
        ({"values": {SINCE: "many"}}, 'for 2026-06-01 is "many"'),
        ({"values": {SINCE: float("inf")}}, "Give a number"),
        ({"values": {SINCE: 1, "2026-06-01": 2}}, "two different values"),
    ],
)
def test_nonsense_is_refused_with_a_remedy(wrong, message):
    with pytest.raises(InputError, match=message):
        judge_effect(**{"values": series(), "since": SINCE} | wrong)


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(
    st.lists(st.none() | st.integers(0, 3) | st.floats(-1e12, 1e12), min_size=1, max_size=40),
    st.sampled_from([0, 1, -1, 3, 1e6]),
    st.integers(1, 366),
    st.sampled_from(["flow", "level", "rate"]),
)
def test_the_range_agrees_with_the_verdict_on_any_values(pattern, factor, days, kind):
    values = {day(offset): pattern[offset % len(pattern)] for offset in range(-60, days)}
    values = {when: value and value * (factor if when >= SINCE else 1) for when, value in values.items()}
    effect = judge_effect(values, SINCE, days, kind)
    if effect.estimate is not None:
        assert effect.low <= effect.estimate <= effect.high
        assert (effect.verdict == "worked") == (effect.low > 0)
        assert (effect.verdict == "worse") == (effect.high < 0)
        assert (effect.verdict == "no_effect") == (effect.low <= 0 <= effect.high < 0.25)
    smallest = smallest_lift(values, SINCE, days, kind)
    assert smallest is None or smallest > 0


@pytest.mark.parametrize(("direction", "sign"), [("increase", 1), ("decrease", -1)])
def test_the_smallest_lift_shows_about_half_of_the_time(direction, sign):
    shown = []
    for seed in range(100):
        smallest = smallest_lift(series(noise=0.2, days=0, seed=seed), SINCE, 14, "flow", direction)
        shown.append(judge_effect(series(sign * smallest, noise=0.2, seed=seed), SINCE, direction=direction).verdict)
    assert 35 <= shown.count("worked") <= 65


def test_there_is_no_smallest_lift_without_history_or_a_baseline():
    assert smallest_lift(series(history=20), SINCE, 14, "flow", "increase") is None
    assert smallest_lift(series(shape=lambda _: 0), SINCE, 14, "flow", "increase") is None


@pytest.mark.parametrize("name", effects.MADE_UP)
def test_made_up_placebos_pass_at_most_one_time_in_twenty(name):
    assert np.mean([effects.made_up_placebos(name, history, 14, "increase", 200) for history in (28, 180)]) <= 0.05


@needs_real_data
def test_on_real_series_placebos_are_rare_and_lifts_are_caught():
    placebo, quarter, half, burst = effects.score(effects.pulse, effects.planted(effects.draw(60, seed=0))).mean(axis=0)
    assert placebo <= 0.05
    assert quarter >= 0.36
    assert half >= 0.58
    assert burst >= half / 2


def test_importing_the_package_loads_no_numpy():
    subprocess.run([sys.executable, "-c", "import sys, prefect_pulse; assert 'numpy' not in sys.modules"], check=True)
