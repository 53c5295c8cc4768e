"""One cell as a date: its numbers, its words and its time of day."""

import re
import unicodedata
from calendar import monthrange
from datetime import date, timedelta
from functools import lru_cache
from typing import NamedTuple

from prefect_pulse.metrics.exports.month_names import NO_MONTH, month_of
from prefect_pulse.workflow.metric import DateOrder

ORDERS: tuple[DateOrder, ...] = ("DMY", "MDY", "YMD")

_CLOCK = re.compile(
    r"(?:T|(?<![\d:])(?P<half>[上下]午|午[前後]|오[전후])? ?)"
    r"(?P<hour>[01]?\d|2[0-3])(?::(?P<minute>[0-5]\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?|(?=\s?(?i:[ap]m)\b))"
    r"(?:\s?(?P<meridiem>(?i:[ap]))\.? ?[mM]\b\.?)?"
    r"(?: ?(?:Z|UTC|[A-Z]{1,4}T|Uhr)\b)?(?: ?(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?(?![\d/.-]))?"
    r"(?: \(.{0,80}\)| [A-Z]\w+/\w+| UTC)?"
)
_RANGE = re.compile(
    r" (?:-|to|bis|au|al?) |[–—~〜]"
    # A hyphen with no spaces makes a range only where it cannot be part of a date.
    r"|(?<=\d{4}-\d\d-\d\d)[/-]|(?<=[./]\d{4})-|(?<=^\d{8})-|(?<=\d)-(?=\d\d?,? \D*\d{4}$)"
)
_NUMBERED_PERIOD = re.compile(r"(?:(\d{4})[-/ ]?)?(q|w|kw|week) ?(\d\d?)(?:[-/, ]+(\d{4}))?")
_FILLER = re.compile(
    r".曜日|.요일|(?:星期|周).|[年月日년월일]"
    r"|(?<=\d)(?:st|nd|rd|th|er|º)\b|^week (?:of|starting|commencing)|\b(?:thg|tháng)\b|\(.\)"
)


class Spelling(NamedTuple):
    """A date as written, before its language and the order of its numbers are known."""

    numbers: tuple[str, ...]
    words: str = ""

    def day(self, order: DateOrder, language: str | None = None) -> date | None:
        lacks_month = len(self.numbers) < 3
        named = month_of(self.words, language if lacks_month else None) if self.words else NO_MONTH
        if named is None or (self.words and lacks_month and not named):
            return None
        year, month, day = self._year_month_day(order, str(named) if named and lacks_month else None)
        try:
            return date(_full_year(year), int(month), int(day))
        except ValueError:
            return None

    def _year_month_day(self, order: DateOrder, month: str | None) -> tuple[str, str, str]:
        first, last = self.numbers[0], self.numbers[-1]
        year_first = len(first) == 4 or (order == "YMD" and len(last) < 4)
        year, other = (first, last) if year_first else (last, first)
        if month:
            return year, month, other if len(self.numbers) == 2 else "1"
        if len(self.numbers) == 2:
            return year, other, "1"
        if not year_first and order != "DMY":
            return (year, first, self.numbers[1]) if order == "MDY" else ("", "", "")
        return year, self.numbers[1], other


def without_clock(text: str) -> str:
    """The part of a timestamp that names the day, in the zone it was written in."""
    if text[13:14] == ":" and text[10] in " T" and text[:4].isdecimal() and text[4] == "-":
        return text[:10]
    return _CLOCK.sub(" ", text).strip(" ,-") if ":" in text or text[-1:] in "mM" else text


def seconds_into_day(text: str) -> float:
    """What puts the timestamps of one day in order, whatever their zones."""
    if not (clock := _CLOCK.search(text)):
        return 0
    hour = int(clock["hour"])
    if half := clock["meridiem"] or clock["half"]:
        hour = hour % 12 + 12 * (half in ("p", "P", "下午", "午後", "오후"))
    offset = (int(clock["hours"] or 0) * 60 + int(clock["minutes"] or 0)) * (-1 if clock["sign"] == "-" else 1)
    return (hour * 60 + int(clock["minute"] or 0) - offset) * 60 + float((clock["second"] or "0").replace(",", "."))


@lru_cache(maxsize=4096)
def is_date(text: str) -> bool:
    spelling = spell(without_clock(text))
    return spelling is not None and any(spelling.day(order) for order in ORDERS)


def is_range(text: str) -> bool:
    return bool(_RANGE.search(without_clock(text)))


def last_day(text: str, first: date) -> date:
    """Where the week, month or quarter that a date names comes to an end. Any other date is one day long."""
    if period := _NUMBERED_PERIOD.fullmatch(unicodedata.normalize("NFKC", text).lower()):
        return _month_end(first.replace(month=first.month + 2)) if period[2] == "q" else first + timedelta(days=6)
    spelling = spell(text) if first.day == 1 else None
    return _month_end(first) if spelling and len(spelling.numbers) + bool(spelling.words) < 3 else first


def _month_end(day: date) -> date:
    return day.replace(day=monthrange(day.year, day.month)[1])


def spell(text: str) -> Spelling | None:
    """The parts of a text that has the shape of a date. A range, a week or a quarter gives its first day."""
    if len(text) > 80:
        return None
    text = unicodedata.normalize("NFKC", text).lower()
    start, *ends = (side.strip() for side in _RANGE.split(text, maxsplit=1))
    if not ends:
        return _numbered_period(text) or _single(text)
    end = _single(ends[0]) or _single(f"{_parts(start).words} {ends[0]}")
    return end and (_single(start) or _start_before(start, end))


def _parts(text: str) -> Spelling:
    text = _FILLER.sub(" ", text)
    return Spelling(tuple(re.findall(r"\d+", text)), " ".join(re.findall(r"[^\d\s.,/()'’-][^\d\s,/()'’-]*", text)))


def _single(text: str) -> Spelling | None:
    if compact := re.fullmatch(r"((?:19|20)\d\d)(\d\d)(\d\d)(?:t?(?:\d\d){1,3}z?)?", text):
        return Spelling(compact.groups())
    spelling = _parts(text)
    sizes = sorted(map(len, spelling.numbers))
    if not sizes or sizes[-1] not in (2, 4) or max(sizes[:-1], default=0) > 2 or re.search(r"[;|\t:#%$€_=]", text):
        return None
    if spelling.words:
        has_year = len(sizes) > 1 or sizes == [4] or re.fullmatch(r"\D+[-'’]\d\d", text)
        return spelling if has_year and len(sizes) <= 3 and spelling.words.count(" ") < 5 else None
    is_month = re.fullmatch(r"\d{4} ?[-/年년] ?\d\d?[月월]?|\d\d?[-/]\d{4}|(0\d|1[012])\.20\d\d", text)
    return spelling if len(sizes) == 3 or is_month else None


def _start_before(text: str, end: Spelling) -> Spelling | None:
    """The start of a range such as "Dec 30 - Jan 5, 2025", which leaves its year, or more, to the end."""
    start = _parts(text)
    if not start.numbers or len(start.numbers) >= len(end.numbers) or len(end.numbers[-1]) != 4:
        return None
    *rest, year = start.numbers + end.numbers[len(start.numbers) :]
    same_year = Spelling((*rest, year), start.words or end.words)
    days = [(same_year.day(order), end.day(order)) for order in ORDERS]
    if any(first and last and 0 <= (last - first).days <= 92 for first, last in days):
        return same_year
    return same_year._replace(numbers=(*rest, str(int(year) - 1))) if len(start.numbers) > 1 or start.words else None


def _numbered_period(text: str) -> Spelling | None:
    """2025-W03 or Q2 2025."""
    period = _NUMBERED_PERIOD.fullmatch(text)
    if not period or not (year := period[1] or period[4]):
        return None
    number = int(period[3])
    try:
        first = date(int(year), number * 3 - 2, 1) if period[2] == "q" else date.fromisocalendar(int(year), number, 1)
    except ValueError:
        return None
    return Spelling(tuple(first.isoformat().split("-")))


def _full_year(digits: str) -> int:
    year = int(digits)
    if len(digits) == 2:
        return year + (2000 if year < 69 else 1900)
    if 2500 <= year < 2700:
        return year - 543  # Thai exports count Buddhist years.
    if not 1900 <= year < 2200:
        raise ValueError(digits)
    return year
