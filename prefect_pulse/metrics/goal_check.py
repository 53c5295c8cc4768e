"""Whether a metric's trend meets its target."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, timedelta
from itertools import combinations, pairwise
from math import ceil, isclose, sqrt
from statistics import fmean, median
from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict

from prefect_pulse.wording import count, figure
from prefect_pulse.workflow.metric import Direction, Metric

GoalState = Literal["on_track", "off_track", "no_target", "not_measured"]

TREND_DAYS = 84
"""It looks no further back than this many values."""

_MAINTAIN_BAND = 0.1
_UNDATED_HORIZON_DAYS = 365


class GoalCheck(BaseModel):
    model_config = ConfigDict(frozen=True)

    metric: str
    state: GoalState
    reason: str
    current: float | None = None
    """A level's latest value, or the typical recent value of a flow or a rate. None when not measured."""
    latest_on: date | None = None
    stale: bool = False
    """There are values, but the latest is older than `fresh_for`."""


class _Point(NamedTuple):
    day: int
    """Counted from the latest value, so zero or less."""
    value: float


class _Trend(NamedTuple):
    current: float
    slope: float | None
    """The change in a day, or None when there are too few values to say."""


def check_goal(metric: Metric, values: Mapping[date, float], today: date) -> GoalCheck:
    days = sorted(day for day in values if day <= today)
    if not days:
        return GoalCheck(metric=metric.id, state="not_measured", reason="There are no values yet.")
    latest = days[-1]
    history = [_Point((day - latest).days, values[day]) for day in days]
    points = _recent(history, TREND_DAYS, at_least=6)
    gap = median([b.day - a.day for a, b in pairwise(points)] or [1])
    # A value is as old as the end of its day, and some of today has already gone.
    if today - latest - timedelta(days=1) >= (metric.fresh_for or timedelta(days=max(3, 2 * gap))):
        reason = f"No value has arrived since {_written(latest)}, {count((today - latest).days, 'day')} ago."
        return GoalCheck(metric=metric.id, state="not_measured", reason=reason, latest_on=latest, stale=True)
    trend = _level_trend(points) if metric.kind == "level" else _trend(points)
    state, verdict = _judge(metric, trend, points, latest, today)
    reason = f"{_describe(metric, trend, gap)}: {verdict}."
    return GoalCheck(metric=metric.id, state=state, reason=reason, current=trend.current, latest_on=latest)


def _recent(points: Sequence[_Point], days: int, at_least: int) -> Sequence[_Point]:
    return points[-max(at_least, sum(point.day > -days for point in points)) :]


def _slopes(pairs: Iterable[tuple[_Point, _Point]]) -> list[float]:
    return [(b.value - a.value) / (b.day - a.day) for a, b in pairs]


def _by_weekday(points: Iterable[_Point]) -> dict[int, list[_Point]]:
    weekdays = defaultdict(list)
    for point in points:
        weekdays[point.day % 7].append(point)
    return weekdays


def _level_trend(points: Sequence[_Point]) -> _Trend:
    """A running total is where it is, and moves by the median of its last five weekly gains."""
    weekly = [points[-1]]
    for point in reversed(points):
        if point.day <= weekly[-1].day - 7:
            weekly.append(point)
    slopes = _slopes(pairwise(weekly[:6]) if len(weekly) > 3 else combinations(points, 2))
    return _Trend(points[-1].value, median(slopes) if slopes else None)


def _trend(points: Sequence[_Point]) -> _Trend:
    slope = _seasonal_slope(points)
    if len(points) < 3:
        return _Trend(points[-1].value, slope)
    last_week = [point.value for point in _recent(points, 7, at_least=3)]
    typical = _typical_of_late([_Point(day, value - (slope or 0) * day) for day, value in points])
    return _Trend(min(max(typical, min(last_week)), max(last_week)), slope)


def _seasonal_slope(points: Sequence[_Point]) -> float | None:
    """Sen's slope between values of the same weekday, or zero unless Kendall's test tells it from noise."""
    if len(points) < 5 or points[0].day > -13:
        return None
    runs: list[Sequence[_Point]] = list(_by_weekday(points).values())
    if len(points) - len(runs) < 7:  # Too few weekdays repeat, as with monthly values.
        runs = [points]
    slopes = _slopes(pair for run in runs for pair in combinations(run, 2))
    agreement = sum((slope > 0) - (slope < 0) for slope in slopes)
    by_chance = sqrt(sum(n * (n - 1) * (2 * n + 5) for n in map(len, runs)) / 18)
    return median(slopes) if abs(agreement) > 1.645 * by_chance else 0.0


def _typical_of_late(points: Sequence[_Point]) -> float:
    """The usual week's mean, moved by how far the last week was from usual. Rare extremes count as ordinary ones."""
    overall = median(point.value for point in points)
    usual = {
        weekday: median(point.value for point in run) if len(run) >= 3 else overall
        for weekday, run in _by_weekday(points).items()
    }
    surprises = [_Point(day, value - usual[day % 7]) for day, value in points]
    ordered, rare = sorted(point.value for point in surprises), max(1, len(points) // 20)
    low, high = ordered[rare], ordered[-1 - rare]
    return fmean(usual.values()) + fmean(min(max(value, low), high) for _, value in _recent(surprises, 7, at_least=3))


def _judge(metric: Metric, trend: _Trend, points: Sequence[_Point], latest: date, today: date) -> tuple[GoalState, str]:
    target, due = metric.target, metric.target_date
    if target is None:
        return "no_target", "no target is set"
    if due and due >= today:
        expected = trend.current + (trend.slope or 0) * (due - latest).days
        if all(point.value >= 0 for point in points):
            expected = max(expected, 0)
        state, standing = _compare(expected, target, metric.direction)
        return state, f"{figure(expected)} by {_written(due)}, {standing}"
    state, standing = _compare(trend.current, target, metric.direction)
    if due:
        return state, f"{standing}, which was due on {_written(due)}"
    if state == "off_track" and metric.direction != "maintain" and trend.slope:
        days = (target - trend.current) / trend.slope
        if 0 < days <= _UNDATED_HORIZON_DAYS:
            return "on_track", f"it reaches {figure(target)} in about {count(ceil(days / 7), 'week')}"
        if days > 0:
            return state, f"{standing} for over a year at this pace"
    return state, standing


def _compare(value: float, target: float, direction: Direction) -> tuple[GoalState, str]:
    goal = figure(target)
    if direction == "maintain":
        if abs(value - target) <= _MAINTAIN_BAND * abs(target):
            return "on_track", f"within {_MAINTAIN_BAND:.0%} of {goal}"
        return "off_track", f"more than {_MAINTAIN_BAND:.0%} {'above' if value > target else 'below'} {goal}"
    if isclose(value, target) or (value > target) == (direction == "increase"):
        return "on_track", f"meeting the target of {goal}"
    miss = f"short of {goal}" if direction == "increase" else f"above the target of {goal}"
    return "off_track", f"just {miss}" if figure(value) == goal else miss


def _describe(metric: Metric, trend: _Trend, gap: float) -> str:
    # A weekly row may be a week's total, so only daily values are said to be "a day".
    unit = " a day" if metric.kind == "flow" and gap == 1 else ""
    now = f"{'At' if metric.kind == 'level' else 'About'} {figure(trend.current)}{unit}"
    if trend.slope is None:
        return f"{now}, with too few values for a trend"
    if not trend.slope:
        return f"{now} and steady"
    return f"{now} and {'rising' if trend.slope > 0 else 'falling'} by {figure(abs(trend.slope) * 7)} a week"


def _written(day: date) -> str:
    return f"{day.day} {day:%b %Y}"
