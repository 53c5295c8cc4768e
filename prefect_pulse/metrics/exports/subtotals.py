"""Dated rows that only add up other rows: a day's own total, or a month's among its days."""

import math
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Mapping
from datetime import date, timedelta
from functools import lru_cache
from typing import Literal, NamedTuple

from prefect_pulse.metrics.exports.dates import last_day
from prefect_pulse.metrics.exports.tally import DayTally

RowKind = Literal["total", "subtotal", "all", None]
"""What a row calls itself. "All" may be a total, or a choice like any other, and "EU Total" may be a name."""

# Narrower than the words for a total under a table, since "Media" or "Average" may well be a category.
_TOTAL = re.compile(
    r"(?:(?:(?:sub|grand)[ -]?)?tota(?:l[es]?|al)|total g[eé]n[eé]ral|gesamt(?:summe|ergebnis)?|(?:zwischen)?summe"
    r"|insgesamt|razem|celkem|toplam|итого|всего|[合総小]計|[合总小]计|합계)(?::[a-z ]*)?"
)
_SUBTOTAL = re.compile(r".{1,100} (?:(?:sub)?total|ergebnis|summe|итог)|(?:sub)?total .{1,100}")
_ALL = re.compile(r"\(?(?:all|alle|tous|todos|overall)(?: \w+)?\)?")


class Group(NamedTuple):
    """What the rows that are tallied together have in common."""

    day: str
    """As written."""
    claim: RowKind
    labels: tuple[str, ...]


Tallies = Mapping[Group, DayTally]


def claim_of(cells: list[str]) -> RowKind:
    claim: RowKind = None
    for cell in cells:
        # Dates and numbers are passed over, or they would crowd the words out of the cache.
        if not "0" <= cell < ":" and claim != "total":
            claim = _claim(cell) or claim
    return claim


def without_subtotals(tallies: Tallies, days: Mapping[str, date]) -> Tallies:
    """A total that stands alone, with none of its parts, is all that is known of its day, and stays."""
    periods = _itemised_periods({group.day: days[group.day] for group in tallies})
    itemised = {group.day for group in tallies if group.claim != "total"}
    kept = {
        group: tally
        for group, tally in tallies.items()
        if group.day not in periods and not (group.claim == "total" and group.day in itemised)
    }
    if all((with_parts := _days_that_add_up(kept, _is_doubtful, 1e-4)).values()):
        return {group: tally for group, tally in kept.items() if not (_is_doubtful(group) and group.day in with_parts)}
    return kept


def unsettled_sum(kept: Tallies) -> str | None:
    """A day with a row that calls itself a sum, where such rows are near the sum of the others on most days."""
    if not any(map(_calls_itself_a_sum, kept)):
        return None
    near = _days_that_add_up(kept, _calls_itself_a_sum, 0.2)
    days = (group.day for group in kept if _calls_itself_a_sum(group) and group.day in near)
    return next(days, None) if len(near) > 1 and 2 * sum(near.values()) >= len(near) else None


def period_beyond_its_parts(tallies: Tallies, kept: Tallies, days: Mapping[str, date]) -> str | None:
    """One that was left out, though the shorter ones within it come to clearly less."""
    if len(kept) == len(tallies):
        return None
    by_day: defaultdict[date, float] = defaultdict(float)
    for group, tally in kept.items():
        by_day[days[group.day]] += float(tally.total)
    for group in (group for group in tallies if group not in kept):
        first = days[group.day]
        length = (last_day(group.day, first) - first).days + 1
        parts = sum(by_day.get(first + timedelta(days=number), 0) for number in range(length))
        if length > 1 and abs(float(tallies[group].total)) > 1.05 * abs(parts):
            return group.day
    return None


@lru_cache(maxsize=4096)
def _claim(cell: str) -> RowKind:
    word = cell.strip().lower()
    if _TOTAL.fullmatch(word):
        return "total"
    return "subtotal" if _SUBTOTAL.fullmatch(word) else "all" if _ALL.fullmatch(word) else None


def _itemised_periods(days: Mapping[str, date]) -> set[str]:
    """The weeks, months and quarters that hold a shorter one."""
    spans = {text: (first, last_day(text, first)) for text, first in days.items()}
    ordered = sorted(set(spans.values()))

    def holds_another(first: date, last: date) -> bool:
        within = ordered[bisect_left(ordered, (first,)) : bisect_left(ordered, (last, date.max))]
        return any(end - start < last - first for start, end in within)

    return {text for text, (first, last) in spans.items() if first < last and holds_another(first, last)}


def _calls_itself_a_sum(group: Group) -> bool:
    return group.claim in ("all", "subtotal")


def _is_doubtful(group: Group) -> bool:
    """Or its labels are blank, as a database leaves them in a roll-up."""
    return _calls_itself_a_sum(group) or (bool(group.labels) and not "".join(group.labels).strip())


def _days_that_add_up(tallies: Tallies, is_sum: Callable[[Group], bool], tolerance: float) -> dict[str, bool]:
    """For each day with other rows, whether these come to the same. Nested subtotals come to a multiple."""
    parts: defaultdict[str, float] = defaultdict(float)
    sums, surplus = parts.copy(), 0
    for group, tally in tallies.items():
        (sums if is_sum(group) else parts)[group.day] += float(tally.total)
        surplus += -tally.count if is_sum(group) else tally.count
    # One row may match another by chance, unless it is named as that one's subtotal.
    levels = (1, 2, 3) if any(group.claim == "subtotal" for group in tallies) else (1,) if surplus > 0 else ()
    return {
        day: any(math.isclose(level * total, sums[day], rel_tol=tolerance) for level in levels)
        for day, total in parts.items()
    }
