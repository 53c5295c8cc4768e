"""A single date as a person types it. Too little to be worth loading dateparser on every command."""

import re
from contextlib import suppress
from datetime import date

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:size]: number for number, name in enumerate(_MONTHS.split(), 1) for size in (3, 4, 9)}
_TIME = re.compile(r"(?:t|,? (?:at )?)\d\d?:\d\d.*")
_FILLER = re.compile(r"(?<=\d)(?:st|nd|rd|th)\b|\b(?:the|of|(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*)\b|[年月日]")


def parse_date(text: str) -> date:
    """The one date that the text can mean. Raises ValueError when there is none, or there are two."""
    readings = set()
    for year, month, day in _orders(re.findall(r"\d+|[^\W\d]+", _FILLER.sub(" ", _TIME.sub("", text.lower())))):
        with suppress(ValueError, OverflowError):
            readings.add(date(int(year), _MONTH_NUMBERS.get(month) or int(month), int(day)))
    if len(readings) > 1:
        raise ValueError("it could mean {} or {}; write one of those".format(*sorted(readings)))
    if not readings:
        raise ValueError('write a date such as "2027-06-30"')
    return readings.pop()


def _orders(parts: list[str]) -> list[tuple[str, str, str]]:
    """Each way to take the parts as year, month and day."""
    match parts:
        case [digits] if len(digits) == 8:
            return [(digits[:4], digits[4:6], digits[6:])]
        case [year, month, day] if len(year) == 4 and year.isdigit():
            return [(year, month, day)]
        case [first, second, year] if len(year) == 4:
            return [(year, first, second), (year, second, first)]
    return []
