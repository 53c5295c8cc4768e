"""How a metric differs across its labels and weekdays, beyond what chance and its own drift explain."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from math import erfc, log1p, sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from prefect_pulse.metrics.observation import Observation
from prefect_pulse.metrics.series import daily
from prefect_pulse.wording import count, figure, one_line
from prefect_pulse.workflow.metric import Kind, Metric

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Series = Mapping[date, float]

_ALPHA = 0.05
_DAYS = 365
_MAX_DIMENSIONS = 6
_MAX_GROUPS = 12
_MAX_LABEL = 40
_MIN_DAYS = 4
_MIN_STRETCHES = 3
_NEIGHBOURS = np.array([-3, -2, -1, 1, 2, 3])
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")

_METHOD = f"""\
This covers the latest {_DAYS} days of data. A day with one label, and each weekday, is ranked against the three values
on either side of it, so a trend earns no credit; labels are compared with the weekly rhythm taken out. Labels that
share a day are compared on that day. Days that resemble their neighbours count for less. Each p is multiplied by the
number of comparisons, and a group is named when that is {_ALPHA} or less, even without the stronger groups.

A typical value is a mean without the highest and lowest tenth; the rest are the other groups at the same time. At
most {_MAX_DIMENSIONS} kinds of label are compared, and of each the {_MAX_GROUPS} most frequent that have \
{_MIN_DAYS} days or more.
A label used only in one or two stretches cannot be told from the passing of time, and is left out. A difference is
evidence, not proof of cause."""


class Difference(BaseModel):
    """One group against the rest of its dimension."""

    model_config = ConfigDict(frozen=True)

    dimension: str
    group: str
    typical: float
    rest: float
    days: int
    p: float
    """Corrected for the number of comparisons."""

    @property
    def direction(self) -> str:
        return "higher" if self.typical > self.rest else "lower"


class Breakdown(BaseModel):
    model_config = ConfigDict(frozen=True)

    title: str
    kind: Kind
    days: int
    comparisons: int
    differences: list[Difference]
    """Those that survive the correction, strongest first."""
    groups: list[Difference]
    """Every group that was compared."""

    @property
    def headline(self) -> str:
        if not self.comparisons:
            return f"Too little data to compare labels or weekdays: {count(self.days, 'day')} of values."
        among = f"{count(self.comparisons, 'comparison')} over {count(self.days, 'day')}"
        if not self.differences:
            return f"Nothing differs by more than chance, in {among}."
        top, unit = self.differences[0], " gained a day" if self.kind == "level" else ""
        return (
            f'{self.title} is {top.direction} for {top.dimension} "{top.group}": '
            f"typically {figure(top.typical)}{unit}, against {figure(top.rest)} for the rest. "
            f"Found {count(len(self.differences), 'difference')} beyond chance in {among}."
        )

    def markdown(self) -> str:
        tables = map(self._table, dict.fromkeys(group.dimension for group in self.groups))
        parts = [f"# Breakdown of {_escape(self.title)}", _escape(self.headline), *tables, "## Method", _METHOD]
        return "\n\n".join(parts) + "\n"

    def _table(self, dimension: str) -> str:
        typical = "typical gain a day" if self.kind == "level" else "typical"
        lines = [f"## By {_escape(dimension)}", "", f"| group | {typical} | the rest | days | corrected p | differs |"]
        lines.append("|---|--:|--:|--:|--:|---|")
        for row in (group for group in self.groups if group.dimension == dimension):
            p = f"{row.p:.3f}" if row.p >= 0.001 else "under 0.001"
            cells = [_escape(row.group), figure(row.typical), figure(row.rest), str(row.days), p, self._verdict(row)]
            lines.append(f"| {' | '.join(cells)} |")
        return "\n".join(lines)

    def _verdict(self, row: Difference) -> str:
        if row in self.differences:
            return row.direction
        return "no" if row.p > _ALPHA else "not on its own"


def _escape(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~#$]", r"\\\g<0>", text)


def break_down(metric: Metric, observations: Sequence[Observation]) -> Breakdown:
    latest = max((observation.day for observation in observations), default=date.min)
    recent = [observation for observation in observations if (latest - observation.day).days < _DAYS]
    totals = daily(recent, metric.kind)
    tested = [(dimension, _contrasts(dimension)) for dimension in _dimensions(recent, totals, metric.kind)]
    comparisons = sum(len(_distinct(dimension, contrasts)) for dimension, contrasts in tested)
    named = [
        (contrast.weakness, _difference(dimension, contrast, comparisons))
        for dimension, contrasts in tested
        for contrast in _survivors(dimension, _distinct(dimension, contrasts), comparisons)
    ]
    return Breakdown(
        title=one_line(metric.title, 80),
        kind=metric.kind,
        days=len(totals),
        comparisons=comparisons,
        differences=[difference for _, difference in sorted(named, key=lambda pair: pair[0])],
        groups=[_difference(dimension, each, comparisons) for dimension, contrasts in tested for each in contrasts],
    )


class _Contrast(NamedTuple):
    group: int
    typical: float
    rest: float
    days: int
    lean: float
    """Positive when the test finds the group higher than the rest."""
    p: float

    @property
    def weakness(self) -> tuple[float, float]:
        """Among differences that are all beyond doubt, the widest comes first."""
        return max(self.p, 1e-6), -abs(self.typical - self.rest)


@dataclass(frozen=True)
class _InTurn:
    """One value a day, each in one group: weekdays, or the topic of the day's issue."""

    name: str
    groups: Sequence[str]
    codes: Integers
    """Each value's place in `groups`. One past the end stands for every label that is too rare to compare."""
    values: Floats
    weekdays: Integers | None
    """Given when the weekly rhythm is to be taken out."""

    @property
    def is_pair(self) -> bool:
        return len(set(self.codes.tolist())) == 2

    def contrast(self, group: int, without: Collection[int] = ()) -> _Contrast | None:
        kept = ~np.isin(self.codes, list(without))
        codes, values = self.codes[kept], self.values[kept]
        member = codes == group
        stretches = np.count_nonzero(np.diff(member * 1, prepend=0) == 1)
        if min(member.sum(), (~member).sum()) < _MIN_DAYS or stretches < _MIN_STRETCHES:
            return None
        scores = _local_ranks(values) if self.weekdays is None else _ranks_beyond_rhythm(values, self.weekdays[kept])
        lean = float(scores[member].sum())
        group_means = np.bincount(codes, scores) / np.maximum(np.bincount(codes), 1)
        inflation = 1 + 2 * _autocorrelation(member * 1.0, 7) @ _autocorrelation(scores - group_means[codes], 7)
        p = _chance_of_sum(lean / sqrt(max(float(inflation), 1)), int(member.sum()), scores)
        nearby = _around(np.where(member, np.nan, values))[member]
        return _Contrast(group, _typical(values[member]), _typical(nearby), int(member.sum()), lean, p)


@dataclass(frozen=True)
class _SideBySide:
    """Several labelled values a day, such as one for each channel."""

    name: str
    groups: Sequence[str]
    table: Floats
    """A row for each day and a column for each group, with NaN where there is no value."""

    @property
    def is_pair(self) -> bool:
        return len(self.groups) == 2

    def contrast(self, group: int, without: Collection[int] = ()) -> _Contrast | None:
        own, others = self.table[:, [group]], np.delete(self.table, [group, *without], axis=1)
        shared = ~np.isnan(own - others).all(axis=1)
        own, others, days = own[shared], others[shared], int(shared.sum())
        if days < _MIN_DAYS:
            return None
        # A lead as a share of both values lies between -1 and 1, so no spike or busy month outweighs the rest.
        size = np.abs(own) + np.abs(others)
        leads = np.nanmean((own - others) / np.where(size, size, 1), axis=1)
        return _Contrast(group, _typical(own), _typical(others), days, float(leads.mean()), _chance_of_mean(leads))


_Dimension = _InTurn | _SideBySide


def _contrasts(dimension: _Dimension) -> list[_Contrast]:
    return [contrast for group in range(len(dimension.groups)) if (contrast := dimension.contrast(group))]


def _distinct(dimension: _Dimension, contrasts: Sequence[_Contrast]) -> Sequence[_Contrast]:
    """Two groups make one comparison, and the higher speaks for both."""
    return sorted(contrasts, key=lambda contrast: -contrast.lean)[:1] if dimension.is_pair else contrasts


def _survivors(dimension: _Dimension, contrasts: Sequence[_Contrast], comparisons: int) -> Iterator[_Contrast]:
    """One high group makes every other look low, so each must also differ once the stronger ones are left out."""
    named: list[int] = []
    for contrast in sorted(contrasts, key=lambda contrast: contrast.weakness):
        if contrast.p * comparisons > _ALPHA:
            return
        alone = dimension.contrast(contrast.group, without=named) if named else contrast
        if alone and alone.p * comparisons <= _ALPHA and alone.lean * (contrast.typical - contrast.rest) > 0:
            named.append(contrast.group)
            yield contrast


def _difference(dimension: _Dimension, contrast: _Contrast, comparisons: int) -> Difference:
    return Difference(
        dimension=one_line(dimension.name, _MAX_LABEL),
        group=one_line(dimension.groups[contrast.group], _MAX_LABEL),
        typical=contrast.typical,
        rest=contrast.rest,
        days=contrast.days,
        p=min(1, contrast.p * comparisons),
    )


def _dimensions(observations: Sequence[Observation], totals: Series, kind: Kind) -> Iterator[_Dimension]:
    labelled: defaultdict[str, defaultdict[str, list[Observation]]] = defaultdict(lambda: defaultdict(list))
    for observation in observations:
        for name, label in observation.labels:
            labelled[name][label].append(observation)
    for name in sorted(labelled, key=lambda name: (-sum(map(len, labelled[name].values())), name))[:_MAX_DIMENSIONS]:
        series = {label: daily(labelled[name][label], kind) for label in sorted(labelled[name])}
        labels_a_day = Counter(day for values in series.values() for day in values)
        lone_days = {day for day, labels in labels_a_day.items() if labels == 1}
        if 2 * len(lone_days) > len(labels_a_day):
            yield _in_turn(name, series, lone_days, _gains(totals) if kind == "level" else None)
        else:
            yield _side_by_side(name, series, kind)
    yield _by_weekday(totals, kind)


def _gains(totals: Series) -> Series:
    """A running total's change a day since the value before."""
    return {day: (totals[day] - totals[before]) / (day - before).days for before, day in pairwise(totals)}


def _by_weekday(totals: Series, kind: Kind) -> _InTurn:
    if kind == "level":
        # A gain over several days belongs to no one weekday.
        gains = _gains(totals)
        totals = {day: gains[day] for before, day in pairwise(totals) if (day - before).days == 1}
    codes = np.array([day.weekday() for day in totals], dtype=np.int64)
    return _InTurn("weekday", _WEEKDAYS, codes, np.array(list(totals.values()), dtype=float), None)


def _in_turn(name: str, series: Mapping[str, Series], days: Collection[date], gains: Series | None) -> _InTurn:
    """A level's labels take turns on one running total, so each gets that total's gain on its day."""
    rows = sorted(
        (day, label, value if gains is None else gains[day])
        for label, values in series.items()
        for day, value in values.items()
        if day in days and (gains is None or day in gains)
    )
    frequency = Counter(label for _, label, _ in rows)
    groups = sorted(label for label, days in frequency.most_common(_MAX_GROUPS) if days >= _MIN_DAYS)
    codes = np.array([groups.index(label) if label in groups else len(groups) for _, label, _ in rows], dtype=np.int64)
    weekdays = np.array([day.weekday() for day, _, _ in rows], dtype=np.int64)
    return _InTurn(name, groups, codes, np.array([value for _, _, value in rows], dtype=float), weekdays)


def _side_by_side(name: str, series: Mapping[str, Series], kind: Kind) -> _SideBySide:
    groups = sorted(series, key=lambda label: (-len(series[label]), -sum(series[label].values())))[:_MAX_GROUPS]
    columns = [_gains(series[label]) if kind == "level" else series[label] for label in groups]
    days = sorted({day for column in columns for day in column})
    table = np.array([[column.get(day, np.nan) for column in columns] for day in days], dtype=float)
    return _SideBySide(name, groups, table.reshape(len(days), len(groups)))


def _around(values: Floats) -> Floats:
    """A row of neighbours for each value, with NaN beyond the ends."""
    padded = np.concatenate([values, np.full(len(_NEIGHBOURS), np.nan)])
    places: Integers = np.arange(len(values))[:, None] + _NEIGHBOURS
    return padded[places]


def _local_ranks(values: Floats) -> Floats:
    """How many of its neighbours each value beats, less how many beat it. Along a trend, that is zero."""
    margins = values[:, None] - _around(values)
    # A margin this small is left over from floating-point subtraction.
    ranks: Floats = np.where(np.abs(margins) > 1e-9 * np.abs(values)[:, None], np.sign(margins), 0).sum(axis=1)
    return ranks


def _ranks_beyond_rhythm(values: Floats, weekdays: Integers) -> Floats:
    """Local ranks that owe nothing to the weekday, so that a topic kept for Sundays is not blamed for them."""
    masks = [mask for weekday in range(7) if (mask := weekdays == weekday).sum() >= _MIN_DAYS]
    adjusted, excess = values.copy(), values - np.nanmean(np.column_stack([values, _around(values)]), axis=1)
    for mask in masks:
        adjusted[mask] -= np.median(excess[mask])
    ranks = _local_ranks(adjusted)
    for mask in masks:
        ranks[mask] -= ranks[mask].mean()
    centred: Floats = ranks - ranks.mean()
    return centred


def _typical(values: Floats) -> float:
    ordered = np.sort(values[~np.isnan(values)])
    tenth = len(ordered) // 10
    return float(ordered[tenth : len(ordered) - tenth].mean())


def _autocorrelation(values: Floats, lags: int) -> Floats:
    centred = values - values.mean()
    products = np.correlate(np.concatenate([centred, np.zeros(lags)]), centred)
    return products[1:] / float(products[0]) if products[0] > 1e-18 else np.zeros(lags)


def _chance_of_sum(total: float, size: int, scores: Floats) -> float:
    """The two-sided chance that `size` of these centred scores, picked at random, add up to so much.

    It convolves the scores' own distribution, since a normal curve overrates a rare label on a series of mostly zeros.
    """
    if 2 * size > len(scores):
        total, size = -total, len(scores) - size
    steps = np.rint((scores - scores.min()) * 2).astype(np.int64)
    length = 1 << int(steps.max() * size + 1).bit_length()
    chances = np.fft.irfft(np.fft.rfft(np.bincount(steps) / len(steps), length) ** size)
    # The convolution draws with replacement, which spreads wider than picking days does.
    observed = size * steps.mean() + 2 * total / sqrt((len(scores) - size) / (len(scores) - 1))
    sums = np.arange(length)
    tail = chances[sums >= observed - 1].sum() if total > 0 else chances[sums <= observed + 1].sum()
    return float(np.clip(2 * tail, 1e-12, 1))


def _chance_of_mean(leads: Floats) -> float:
    """A two-sided t test against zero, in which days that resemble their neighbours count as fewer."""
    correlations = _autocorrelation(leads, len(leads) // 2)
    lasting = correlations[np.logical_and.accumulate(correlations > 0)].sum()
    # A short series understates its own autocorrelation.
    first = float(np.clip(correlations[0] + (1 + 3 * correlations[0]) / len(leads), 0, 0.999))
    independent_days = max(1, len(leads) / max(1 + 2 * lasting, (1 + first) / (1 - first)))
    t = leads.mean() / max(leads.std(ddof=1), 1e-9) * sqrt(independent_days)
    freedom = min(independent_days + 1, len(leads) - 1)
    z = sqrt((freedom - 0.5) * log1p(t * t / freedom))  # Wallace's normal approximation to Student's t.
    # No run of leads is rarer than a coin that falls the same way every day.
    return float(max(erfc(z / sqrt(2)), min(1, 2.0 ** (1 - np.count_nonzero(leads))), 1e-12))
