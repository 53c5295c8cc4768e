"""Dated rows that only add up other rows: a day's own total, or a month's among its days."""

import math
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping
from datetime import date, timedelta
from functools import lru_cache
from typing import Literal, NamedTuple

from prefect_pulse.metrics.exports.dates import last_day
from prefect_pulse.metrics.exports.tally import DayTally

RowKind = Literal["total", "all", None]
"""What a row calls itself. "All" may be a total, or a choice like any other, such as an audience."""

# Narrower than the words for a total under a table, since "Media" or "Average" may well be a category.
_TOTAL = re.compile(
    r"(?:(?:(?:sub|grand)[ -]?)?tota(?:l[es]?|al)|total g[eé]n[eé]ral|gesamt(?:summe|ergebnis)?|(?:zwischen)?summe"
    r"|insgesamt|razem|celkem|toplam|итого|всего|[合総小]計|[合总小]计|합계)(?::[a-z ]*)?"
)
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
    if _doubtful_rows_add_up(kept):
        return {group: tally for group, tally in kept.items() if not _is_doubtful(group)}
    return kept


def period_beyond_its_parts(tallies: Tallies, kept: Tallies, days: Mapping[str, date]) -> str | None:
    """One that was left out, though the shorter ones within it come to clearly less."""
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
    return "total" if _TOTAL.fullmatch(word) else "all" if _ALL.fullmatch(word) else None


def _itemised_periods(days: Mapping[str, date]) -> set[str]:
    """The weeks, months and quarters that hold a shorter one."""
    spans = {text: (first, last_day(text, first)) for text, first in days.items()}
    ordered = sorted(set(spans.values()))

    def holds_another(first: date, last: date) -> bool:
        within = ordered[bisect_left(ordered, (first,)) : bisect_left(ordered, (last, date.max))]
        return any(end - start < last - first for start, end in within)

    return {text for text, (first, last) in spans.items() if first < last and holds_another(first, last)}


def _is_doubtful(group: Group) -> bool:
    """A row that says "All", or whose labels are blank, as a database leaves them in a roll-up."""
    return group.claim == "all" or (bool(group.labels) and not "".join(group.labels).strip())


def _doubtful_rows_add_up(tallies: Tallies) -> bool:
    """Whether they come to the same as the other rows on every day, and not merely by matching a single row."""
    balance: defaultdict[str, list[float]] = defaultdict(lambda: [0.0, 0.0])
    surplus = 0
    for group, tally in tallies.items():
        is_doubtful = _is_doubtful(group)
        balance[group.day][is_doubtful] += float(tally.total)
        surplus += -tally.count if is_doubtful else tally.count
    return surplus > 0 and all(math.isclose(*sums, rel_tol=1e-4) for sums in balance.values())
