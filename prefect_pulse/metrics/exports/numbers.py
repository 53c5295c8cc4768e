"""Numbers as people and spreadsheets write them."""

import math
import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from prefect_pulse.errors import InputError
from prefect_pulse.metrics.exports.vocabulary import CURRENCY_CODE
from prefect_pulse.wording import one_line

MISSING = frozenset({"", "-", "--", "–", "—", "n/a", "n.a.", "na", "#n/a", "nan", "null", "none"})

_TYPOGRAPHY = str.maketrans("−–’٫٬٪", "--'.,%", "\u200e\u200f\u061c")
_CENTS = re.compile(r"-?\d+([.,])\d\d?")
_PARTS = re.compile(r"(?P<before>\D*?)(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?)(?P<power>[eE][-+]?\d{1,3})?(?P<after>\D*)")
_CURRENCY = re.compile(r"[A-Z]{0,2}[$¢£¥฿\u20a0-\u20c0]|(?i:kr|zł|kč|ft|lei|tl|rp|rs|fr|руб|р|грн|円|元|원)\.?")
_DIGITS = {
    # Groups have three digits, or two in the Indian style.
    mark: re.compile(
        rf"(\d*|[1-9]\d{{0,2}}(?:[{group}' ]\d{{3}})+|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}})(?:[{mark}](\d+))?"
    )
    for mark, group in ((".", ","), (",", r"\."))
}
_SCALES = {"k": 10**3, "K": 10**3, "M": 10**6, "B": 10**9}
BYTES_OR_BILLIONS = re.compile(r"\d+ ?B")
_DURATIONS = (
    re.compile(r"(?:(\d+):(?=[0-5]\d:))?(\d+):([0-5]\d(?:[.,]\d+)?)"),
    # A lone 5m is left unread, as it may be five million.
    re.compile(r"(?!\d+ ?m$)(?:(\d+) ?h ?)?(?:(\d+) ?m(?:in)? ?)?(?:(\d+(?:\.\d+)?) ?s(?:ec)?)?"),
)


class Exact(str):
    """The text of a workbook's number cell. Its point is a decimal point, whatever the cells around it use."""

    __slots__ = ()


class Percentage(Exact):
    """That of a cell which the workbook shows as a percentage."""

    __slots__ = ()


class Number(NamedTuple):
    """What a text can mean."""

    by_mark: dict[str, Decimal]
    """Its value under each decimal mark that can read it."""
    currency: str = ""
    is_percentage: bool = False

    @property
    def is_ambiguous(self) -> bool:
        return len(set(self.by_mark.values())) > 1


def parse_number(text: str) -> float:
    """One number on its own, as typed on a command line or printed by a command."""
    number = read_number(text.strip())
    if number is None:
        raise InputError(f'"{one_line(text, 60)}" is not a number. Write it like 1234.5.')
    if BYTES_OR_BILLIONS.fullmatch(text.strip()):
        raise InputError(f'"{text.strip()}" could be bytes or billions. Write the number in full.')
    if number.is_ambiguous and "," in text:
        raise InputError(
            f'"{text.strip()}" could be {number.by_mark["."]} or {number.by_mark[","]}. Write one of those.'
        )
    return float(next(iter(number.by_mark.values())))


@lru_cache(maxsize=4096, typed=True)
def read_number(text: str) -> Number | None:
    if len(text) > 100:
        return None
    if text.isdecimal() or isinstance(text, Exact):
        return _either_way(Decimal(text), isinstance(text, Percentage))
    if cents := _CENTS.fullmatch(text):  # The commonest case, and a few times quicker than the general one.
        return Number({cents[1]: Decimal(text.replace(",", "."))})
    text = unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)
    text = text.removeprefix("'")  # Exporters put it before a sign, so that no spreadsheet sees a formula.
    if re.fullmatch(r"< ?(1|0[.,]\d+) ?%?", text):
        return _either_way(Decimal(0))
    return _amount(text) or _duration(text)


def decimal_mark(texts: Iterable[str]) -> str | None:
    """The decimal mark that the first telling value among `texts` shows."""
    has_bare_hundreds, padded_with = False, None
    for text in texts:
        number = read_number(text)
        if number and len(number.by_mark) == 1:
            return next(iter(number.by_mark))
        # Whatever writes 987 with no decimals does not write two and a half as 2,500.
        if number and number.is_ambiguous and re.search(r"[.,]\d\d0", text):
            padded_with = "," if "," in text else "."
        has_bare_hundreds |= bool(number and re.fullmatch(r"\D*[1-9]\d\d\D*", text))
        if padded_with and has_bare_hundreds:
            return "." if padded_with == "," else ","
    return None


def _either_way(value: Decimal, is_percentage: bool = False) -> Number:
    return Number({".": value, ",": value}, "", is_percentage)


def _amount(text: str) -> Number | None:
    if not (parts := _PARTS.fullmatch(text)):
        return None
    before, after = parts["before"].replace(" ", ""), parts["after"].replace(" ", "")
    scale = _SCALES.get(after, 1)
    around = before + (after if scale == 1 else "")
    signs, currency = re.sub(r"[^-+()]", "", around), re.sub(r"[-+()%]", "", around)
    if signs not in ("", "+", "-", "()") or not (currency == "" or is_currency(currency)):
        return None
    scale *= -1 if signs in ("-", "()") else 1
    by_mark = {
        mark: Decimal("0" + re.sub(r"\D", "", digits[1]) + f".{digits[2] or ''}{parts['power'] or ''}") * scale
        for mark, pattern in _DIGITS.items()
        if (digits := pattern.fullmatch(parts["digits"]))
    }
    if by_mark and (parts["power"] or abs(scale) > 1):
        # Nobody groups the digits of 1.234e5 or 1.234K.
        by_mark = {mark: value for mark, value in by_mark.items() if mark in text} or by_mark
    return Number(by_mark, currency, "%" in around) if by_mark and all(map(math.isfinite, by_mark.values())) else None


def is_currency(text: str) -> bool:
    return bool(_CURRENCY.fullmatch(text) or CURRENCY_CODE.fullmatch(text))


def _duration(text: str) -> Number | None:
    """01:02:03, 2:03 or 1h 2m 3s, in seconds."""
    for pattern in _DURATIONS:
        if text and (parts := pattern.fullmatch(text)):
            hours, minutes, seconds = (Decimal(part.replace(",", ".")) for part in parts.groups("0"))
            return _either_way(hours * 3600 + minutes * 60 + seconds)
    return None
