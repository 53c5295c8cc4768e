"""Where everything in the chart goes. Places are percentages, so the plot stretches while its text keeps its size."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import pairwise
from math import ceil, floor, log10
from statistics import median

from prefect_pulse.ledger.tables import WorkItem
from prefect_pulse.ledger.views.trend import Trend
from prefect_pulse.ledger.work_items import USUAL_DAYS

MOST_PINS = 6
PIN_WIDTH = 8.5
"""A pin and the room around it, on a phone."""
SHORTEST_DAYS = 14
FURTHEST_TARGET = 4
"""A target further off than this many times the values' own range would flatten them into a line."""

Point = tuple[float, float]


@dataclass(frozen=True)
class Pin:
    """A piece of work, and the days over which its effect is judged."""

    item: WorkItem
    x: float
    width: float
    head_x: float
    """Moved aside from those close by."""


@dataclass(frozen=True)
class Chart:
    trend: Trend
    stretches: list[list[Point]]
    """Unbroken runs of values. Between two lies a gap."""
    levels: list[tuple[float, str]]
    days: list[tuple[float, date]]
    target_y: float | None
    pins: list[Pin]
    earlier: list[tuple[float, WorkItem]]
    """Work that there is no room to number."""


def chart(trend: Trend) -> Chart | None:
    if not trend.values:
        return None
    done = [(item.since, item) for item in trend.work if item.since]
    first = min(*trend.values, *(since for since, _ in done), trend.today - timedelta(SHORTEST_DAYS))
    span = (trend.today - first).days
    ticks = _ticks(*_range(trend))

    def x(day: date) -> float:
        return round(100 * min((day - first).days / span, 1), 1)

    def y(value: float) -> float:
        return round(100 * (ticks[-1] - value) / (ticks[-1] - ticks[0]), 1)

    target = trend.metric.target
    return Chart(
        trend=trend,
        stretches=[[(x(day), y(trend.values[day])) for day in days] for days in _stretches(list(trend.values))],
        levels=[(y(tick), _short(tick, ticks)) for tick in ticks],
        days=[(x(day), day) for day in (first + timedelta(round(span * third / 3)) for third in range(4))],
        target_y=y(target) if target is not None and ticks[0] <= target <= ticks[-1] else None,
        pins=_pins(done[-MOST_PINS:], x),
        earlier=[(x(since), item) for since, item in done[:-MOST_PINS]],
    )


def _stretches(days: Sequence[date]) -> list[list[date]]:
    """A weekly metric has no gap between its weeks, but has one where a week is missing."""
    usual = median([(later - day).days for day, later in pairwise(days)] or [1])
    found = [[days[0]]]
    for day, later in pairwise(days):
        if (later - day).days > 1.5 * usual:
            found.append([])
        found[-1].append(later)
    return found


def _range(trend: Trend) -> tuple[float, float]:
    shown = [*trend.values.values(), *[0.0] * (trend.metric.kind == "flow")]
    low, high, target = min(shown), max(shown), trend.metric.target
    reach = FURTHEST_TARGET * (high - low or abs(high) or float("inf"))
    if target is not None and low - reach <= target <= high + reach:
        low, high = min(low, target), max(high, target)
    if high - low > 1e-9 * abs(high) + 1e-12:
        return low, high
    return (low - abs(low) / 10, high) if abs(high) > 1e-9 else (0, 1)


def _ticks(low: float, high: float) -> list[float]:
    rough = (high - low) / 4
    unit = 10.0 ** floor(log10(rough))
    step = next(unit * times for times in (1, 2, 5, 10) if unit * times >= rough * (1 - 1e-9))
    return [step * number for number in range(floor(low / step + 1e-9), ceil(high / step - 1e-9) + 1)]


def _short(tick: float, ticks: Sequence[float]) -> str:
    """With just enough digits to tell it from its neighbours."""
    step = ticks[1] - ticks[0]
    size, suffix = next((it for it in ((1e9, "B"), (1e6, "M"), (1e3, "k")) if step >= it[0] / 2), (1, ""))
    return f"{tick / size:,.{max(0, -floor(log10(step / size) + 1e-9))}f}{suffix}" if tick else "0"


def _pins(done: Sequence[tuple[date, WorkItem]], x: Callable[[date], float]) -> list[Pin]:
    heads: list[float] = []
    for since, _ in done:
        heads.append(max(x(since), heads[-1] + PIN_WIDTH if heads else 0))
    return [
        Pin(
            item=item,
            x=x(since),
            width=round(x(since + timedelta(item.days or USUAL_DAYS)) - x(since), 1),
            head_x=round(min(head, 100 - PIN_WIDTH * (len(done) - 1 - index)), 1),
        )
        for index, ((since, item), head) in enumerate(zip(done, heads, strict=True))
    ]
