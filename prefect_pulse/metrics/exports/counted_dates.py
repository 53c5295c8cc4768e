"""Dates written as a bare number, which only the text around them shows to be dates."""

import re
from collections.abc import Callable, Sequence
from datetime import date, datetime, timedelta

from prefect_pulse.metrics.exports.vocabulary import Period, period_of

Rewrite = Callable[[str], str]
"""Writes such a number as an ISO date, and leaves any other text as it is."""

_COUNT = re.compile(r"\d{1,4}")
_WEEK = re.compile(r"(\d{4})[-/](\d\d?)|(\d\d?)[-/.](\d{4})")
_UNIX, _EXCEL = datetime.fromisoformat("1970-01-01"), datetime.fromisoformat("1899-12-30")


def offsets(heading: str, cells: Sequence[str], covered: Sequence[date]) -> Rewrite | None:
    """Google Analytics' "Nth day", which counts from the start of the dates that a comment says are `covered`."""
    counts = list(filter(_COUNT.fullmatch, cells))
    if not covered or not counts:
        return None
    start, period = min(covered), period_of(heading)
    if all(len(count) == 4 for count in counts) and min(counts).startswith("0"):
        period = period or _period_that_fills(int(max(counts)), (max(covered) - start).days)
    elif min(map(int, counts)) > 0 or len(set(counts)) < len(counts):
        return None
    if period is None:
        return None
    return lambda text: _nth(start, period, int(text)).isoformat() if _COUNT.fullmatch(text) else text


def numbered_weeks(heading: str, cells: Sequence[str]) -> Rewrite | None:
    """2025-03 or 03/2025 under a heading such as "Week", which would otherwise pass for March."""
    if period_of(heading) != "week" or not any(map(_WEEK.fullmatch, cells)):
        return None
    return lambda text: week.expand(r"\1\4-W\2\3") if (week := _WEEK.fullmatch(text)) else text


def serial(heading: str) -> Rewrite:
    """A spreadsheet's day number, Unix time, a year, or 202501 under a heading such as "Month"."""
    is_monthly = period_of(heading) == "month"

    def rewrite(text: str) -> str:
        if re.fullmatch(r"[2-6]\d{4}([.,]\d+)?", text):
            return (_EXCEL + timedelta(days=float(text.replace(",", ".")))).isoformat()
        if unix := re.fullmatch(r"(1\d{9})(\d{3}|\.\d+)?", text):
            return (_UNIX + timedelta(seconds=int(unix[1]))).isoformat()
        if re.fullmatch(r"(19|20)\d\d" + r"\d\d" * is_monthly, text):
            return f"{text[:4]}-{text[4:] or '01'}-01"
        return text

    return rewrite


def _period_that_fills(last: int, days: int) -> Period | None:
    """What a heading in an unknown language counts."""
    if days // 7 + 1 < last <= days:
        return "day"
    return "week" if days >= 14 and 0 <= last - days // 7 <= 1 else None


def _nth(start: date, period: Period, count: int) -> date:
    if period != "month":
        return start + timedelta(days=count * (7 if period == "week" else 1))
    years, month = divmod(start.month - 1 + count, 12)
    return max(start, date(start.year + years, month + 1, 1))
