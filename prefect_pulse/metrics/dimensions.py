"""A metric's values, grouped by each kind of label and by weekday."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import date
from itertools import pairwise

import numpy as np

from prefect_pulse.metrics.contrasts import MIN_DAYS, Dimension, InTurn, SideBySide
from prefect_pulse.metrics.observation import Observation
from prefect_pulse.metrics.series import daily
from prefect_pulse.workflow.metric import Kind

MAX_DIMENSIONS = 6
MAX_GROUPS = 12

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")

_Daily = Mapping[date, float]


def dimensions(observations: Sequence[Observation], totals: _Daily, kind: Kind) -> Iterator[Dimension]:
    labelled: defaultdict[str, defaultdict[str, list[Observation]]] = defaultdict(lambda: defaultdict(list))
    for observation in observations:
        for name, label in observation.labels:
            labelled[name][label].append(observation)
    for name in sorted(labelled, key=lambda name: (-sum(map(len, labelled[name].values())), name))[:MAX_DIMENSIONS]:
        series = {label: daily(labelled[name][label], kind) for label in sorted(labelled[name])}
        labels_a_day = Counter(day for values in series.values() for day in values)
        lone_days = {day for day, labels in labels_a_day.items() if labels == 1}
        if 2 * len(lone_days) > len(labels_a_day):
            yield _in_turn(name, series, lone_days, _gains(totals) if kind == "level" else None)
        else:
            yield _side_by_side(name, series, kind)
    yield _by_weekday(totals, kind)


def _gains(totals: _Daily) -> _Daily:
    """A running total's change a day since the value before."""
    return {day: (totals[day] - totals[before]) / (day - before).days for before, day in pairwise(totals)}


def _by_weekday(totals: _Daily, kind: Kind) -> InTurn:
    if kind == "level":
        # A gain over several days belongs to no one weekday.
        gains = _gains(totals)
        totals = {day: gains[day] for before, day in pairwise(totals) if (day - before).days == 1}
    codes = np.array([day.weekday() for day in totals], dtype=np.int64)
    return InTurn("weekday", _WEEKDAYS, codes, np.array(list(totals.values()), dtype=float), None)


def _in_turn(name: str, series: Mapping[str, _Daily], days: Collection[date], gains: _Daily | None) -> InTurn:
    """A level's labels take turns on one running total, so each gets that total's gain on its day."""
    rows = sorted(
        (day, label, value if gains is None else gains[day])
        for label, values in series.items()
        for day, value in values.items()
        if day in days and (gains is None or day in gains)
    )
    frequency = Counter(label for _, label, _ in rows)
    groups = sorted(label for label, days in frequency.most_common(MAX_GROUPS) if days >= MIN_DAYS)
    codes = np.array([groups.index(label) if label in groups else len(groups) for _, label, _ in rows], dtype=np.int64)
    weekdays = np.array([day.weekday() for day, _, _ in rows], dtype=np.int64)
    return InTurn(name, groups, codes, np.array([value for _, _, value in rows], dtype=float), weekdays)


def _side_by_side(name: str, series: Mapping[str, _Daily], kind: Kind) -> SideBySide:
    groups = sorted(series, key=lambda label: (-len(series[label]), -sum(series[label].values())))[:MAX_GROUPS]
    columns = [_gains(series[label]) if kind == "level" else series[label] for label in groups]
    days = sorted({day for column in columns for day in column})
    table = np.array([[column.get(day, np.nan) for column in columns] for day in days], dtype=float)
    return SideBySide(name, groups, table.reshape(len(days), len(groups)))
