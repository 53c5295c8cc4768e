"""One group of values against the rest, whether groups take turns or stand side by side."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from math import sqrt
from typing import NamedTuple

import numpy as np

from prefect_pulse.metrics.arrays import Floats, Integers
from prefect_pulse.metrics.chance import autocorrelation, chance_of_mean, chance_of_sum

MIN_DAYS = 4

_MIN_STRETCHES = 3
_NEIGHBOURS = np.array([-3, -2, -1, 1, 2, 3])


class Contrast(NamedTuple):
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
class InTurn:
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

    def contrast(self, group: int, without: Collection[int] = ()) -> Contrast | None:
        kept = ~np.isin(self.codes, list(without))
        codes, values = self.codes[kept], self.values[kept]
        member = codes == group
        stretches = np.count_nonzero(np.diff(member * 1, prepend=0) == 1)
        if min(member.sum(), (~member).sum()) < MIN_DAYS or stretches < _MIN_STRETCHES:
            return None
        scores = _local_ranks(values) if self.weekdays is None else _ranks_beyond_rhythm(values, self.weekdays[kept])
        lean = float(scores[member].sum())
        group_means = np.bincount(codes, scores) / np.maximum(np.bincount(codes), 1)
        inflation = 1 + 2 * autocorrelation(member * 1.0, 7) @ autocorrelation(scores - group_means[codes], 7)
        p = chance_of_sum(lean / sqrt(max(float(inflation), 1)), int(member.sum()), scores)
        nearby = _around(np.where(member, np.nan, values))[member]
        return Contrast(group, _typical(values[member]), _typical(nearby), int(member.sum()), lean, p)


@dataclass(frozen=True)
class SideBySide:
    """Several labelled values a day, such as one for each channel."""

    name: str
    groups: Sequence[str]
    table: Floats
    """A row for each day and a column for each group, with NaN where there is no value."""

    @property
    def is_pair(self) -> bool:
        return len(self.groups) == 2

    def contrast(self, group: int, without: Collection[int] = ()) -> Contrast | None:
        own, others = self.table[:, [group]], np.delete(self.table, [group, *without], axis=1)
        shared = ~np.isnan(own - others).all(axis=1)
        own, others, days = own[shared], others[shared], int(shared.sum())
        if days < MIN_DAYS:
            return None
        # A lead as a share of both values lies between -1 and 1, so no spike or busy month outweighs the rest.
        size = np.abs(own) + np.abs(others)
        leads = np.nanmean((own - others) / np.where(size, size, 1), axis=1)
        return Contrast(group, _typical(own), _typical(others), days, float(leads.mean()), chance_of_mean(leads))


Dimension = InTurn | SideBySide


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
    masks = [mask for weekday in range(7) if (mask := weekdays == weekday).sum() >= MIN_DAYS]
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
