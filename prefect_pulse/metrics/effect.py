"""Whether a metric did better after a date than it would have by itself."""

from bisect import bisect_left
from collections.abc import Mapping
from datetime import date
from itertools import pairwise
from math import inf, isnan, nan
from numbers import Integral
from statistics import median_low
from typing import Any, Literal, NamedTuple, get_args

from pydantic import BaseModel, ConfigDict

from prefect_pulse.errors import InputError
from prefect_pulse.metrics.lift import TUNING, DatedValues, Forecast, Lift, Tuning
from prefect_pulse.wording import count, figure, one_line, suggest
from prefect_pulse.workflow.dates import parse_date
from prefect_pulse.workflow.metric import Direction, Kind

Verdict = Literal["worked", "no_effect", "worse", "unclear", "too_early"]

MAX_DAYS = 366
MIN_HISTORY_DAYS = 28
WORTHWHILE = 0.25
"""The lift that has to be ruled out before anything is said to have had no effect."""

_MIN_HISTORY_ROWS = 8
_PATIENCE_DAYS = 7


class Effect(BaseModel):
    """Evidence, not proof of cause. Changes are fractions of what was expected: 0.25 is +25%."""

    model_config = ConfigDict(frozen=True)

    verdict: Verdict
    estimate: float | None = None
    low: float | None = None
    high: float | None = None
    reason: str

    def __getitem__(self, name: str) -> Any:
        return self.__dict__[name]


def judge_effect(
    values: Mapping[date, float],
    since: date,
    days: int = 14,
    kind: Kind = "flow",
    direction: Direction = "increase",
    today: date | None = None,
    *,
    tuning: Tuning = TUNING,
) -> Effect:
    """The verdict on the `days` days that start at `since`.

    It is too early until the values cover those days. Given `today`, later values are left out, and values that are
    more than a week overdue are no longer waited for.
    """
    _check(days, kind, direction)
    start, now = _day(since), None if today is None else _day(today)
    series = _Series.around(values, start, days, kind, now)
    end = start + days - 1
    if series.latest + series.step <= end and (now is None or now < end + series.step + _PATIENCE_DAYS):
        reason = f"The values do not yet cover the {count(days, 'day')} from {date.fromordinal(start)}."
        return Effect(verdict="too_early", reason=reason)
    if lack := series.lack_of_history() or series.lack_in_window():
        return Effect(verdict="unclear", reason=lack)
    lift = Forecast(series.history, series.window.days, tuning).compare(series.window.values)
    verdict = _verdict(lift, direction)
    estimate, low, high = lift.relative or (None, None, None)
    reason = f"Over {count(days, 'day')}, {_figures(lift, kind)}: {_meaning(verdict, direction)}."
    return Effect(verdict=verdict, estimate=estimate, low=low, high=high, reason=reason)


def smallest_lift(
    values: Mapping[date, float], today: date, days: int = 14, kind: Kind = "flow", direction: Direction = "increase"
) -> float | None:
    """The size of the smallest change that would show over `days` days from today, as a positive fraction.

    None when history cannot say, or when nothing could show: too few values, a baseline of zero, or a fall past zero.
    """
    _check(days, kind, direction)
    start = _day(today)
    series = _Series.around(values, start, days, kind, start)
    if series.lack_of_history() or days < series.step:
        return None
    coming = [start + row * days // series.usual_rows for row in range(series.usual_rows)]
    rise, fall = Forecast(series.history, coming, TUNING).smallest_changes()
    return fall if direction == "decrease" else rise


def days_looked_back(days: int) -> int:
    """How much history a window of this length is judged against."""
    return max(365, 6 * days)


def _verdict(lift: Lift, direction: Direction) -> Verdict:
    if lift.low > 0 or lift.high < 0:
        return "worked" if direction == ("increase" if lift.low > 0 else "decrease") else "worse"
    if lift.relative is None:
        return "unclear"
    _, low, high = lift.relative
    room = {"increase": high, "decrease": -low, "maintain": max(high, -low)}[direction]
    return "no_effect" if room < WORTHWHILE else "unclear"


def _figures(lift: Lift, kind: Kind) -> str:
    subject = "the daily gain" if kind == "level" else "the metric"
    if lift.relative is None:
        return f"{subject} was about {figure(lift.expected + lift.estimate)} where about 0 was expected"
    estimate, low, high = (f"{change:+,.{0 if abs(change) >= 0.095 else 1}%}" for change in lift.relative)
    return f"{subject} was {estimate} against the {figure(lift.expected)} expected (range {low} to {high})"


def _meaning(verdict: Verdict, direction: Direction) -> str:
    if verdict == "no_effect":
        change = {"increase": "rise", "decrease": "fall", "maintain": "change"}[direction]
        return f"it held steady, and a {change} of {WORTHWHILE:.0%} is ruled out"
    if verdict == "unclear":
        return "that cannot be told from its usual ups and downs"
    return "that is beyond its usual ups and downs" + (", in the wrong direction" if verdict == "worse" else "")


class _Series(NamedTuple):
    """The values before a window and in it, with a level turned into its gain a day. Days are ordinals."""

    history: DatedValues
    window: DatedValues
    start: int
    days: int
    known_days: int
    """How long before the window the values begin."""
    latest: int
    step: int
    """The usual days from one value to the next: 7 for weekly rows."""

    @classmethod
    def around(cls, values: Mapping[date, float], start: int, days: int, kind: Kind, today: int | None) -> "_Series":
        first = start - days_looked_back(days)
        rows = [row for row in _rows(values) if row[0] >= first and (today is None or row[0] <= today)]
        known_days, latest = (start - rows[0][0], rows[-1][0]) if rows else (0, 0)
        rows = [row for row in rows if row[0] < start + days]
        step = median_low([day - before for (before, _), (day, _) in pairwise(rows[-60:])] or [1])
        if kind == "level":
            rows = [(day, (total - earlier) / (day - before)) for (before, earlier), (day, total) in pairwise(rows)]
        when, amounts, split = [day for day, _ in rows], [value for _, value in rows], bisect_left(rows, (start,))
        history, window = DatedValues(when[:split], amounts[:split]), DatedValues(when[split:], amounts[split:])
        return cls(history, window, start, days, max(known_days, 0), latest, step)

    @property
    def usual_rows(self) -> int:
        """How many values a window of this length has had of late."""
        recent = self.history.days[-29:]
        return max(1, round(self.days * (len(recent) - 1) / (recent[-1] - recent[0])))

    def lack_of_history(self) -> str | None:
        remedy = "import an export that goes further back"
        if self.known_days < MIN_HISTORY_DAYS:
            return f"With {count(self.known_days, 'day')} of history, and {MIN_HISTORY_DAYS} needed, {remedy}."
        if (rows := len(self.history.days)) < _MIN_HISTORY_ROWS:
            return f"With {count(rows, 'earlier value')}, and {_MIN_HISTORY_ROWS} needed, {remedy}."
        if (gap := self.start - self.history.days[-1] - 1) > max(_PATIENCE_DAYS, 2 * self.step):
            return f"The {count(gap, 'day')} before the start have no values, so import an export that covers them."
        return None

    def lack_in_window(self) -> str | None:
        if self.days < self.step:
            return f"Values come every {self.step} days, so they say nothing about {count(self.days, 'day')}."
        if 2 * (rows := len(self.window.days)) < self.usual_rows:
            had = f"{count(rows, 'value')} of the usual {self.usual_rows}"
            return f"The window has {had}, so import an export that covers it."
        return None


def _check(days: int, kind: Kind, direction: Direction) -> None:
    if isinstance(days, bool) or not isinstance(days, Integral) or not 1 <= int(days) <= MAX_DAYS:
        raise InputError(f"days is {days!r}. Give a whole number from 1 to {MAX_DAYS}.")
    for name, given, known in (("kind", kind, get_args(Kind)), ("direction", direction, get_args(Direction))):
        if given not in known:
            raise InputError(f'There is no {name} "{given}". {suggest(str(given), known)}')


def _day(given: date | str) -> int:
    try:
        return (given if isinstance(given, date) else parse_date(str(given))).toordinal()
    except ValueError as error:
        raise InputError(f'"{one_line(str(given), 60)}" is not a clear date: {error}.') from None


def _rows(values: Mapping[date, float]) -> list[tuple[int, float]]:
    """In order of day. None and NaN are gaps."""
    if not hasattr(values, "items"):
        raise InputError(f"values is a {type(values).__name__}. Give a mapping of date to number.")
    found: dict[int, float] = {}
    for given, value in values.items():
        day = _day(given)
        try:
            number = nan if value is None else float(value)
        except (TypeError, ValueError, OverflowError):
            number = inf
        if abs(number) > 1e100:
            raise InputError(f'The value for {given} is "{one_line(str(value), 60)}". Give a number, or leave it out.')
        if not isnan(number) and found.setdefault(day, number) != number:
            raise InputError(f"{date.fromordinal(day)} has two different values. Give one value a day.")
    return sorted(found.items())
