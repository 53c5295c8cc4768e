"""A CSV file or a workbook, as numbered rows of text."""

import csv
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TextIO

from prefect_pulse.errors import InputError
from prefect_pulse.metrics.exports.dates import spell, without_clock
from prefect_pulse.metrics.exports.month_names import month_of
from prefect_pulse.metrics.exports.numbers import read_number
from prefect_pulse.metrics.exports.vocabulary import DATE, MONEY, PERIODS, TOTAL

if TYPE_CHECKING:
    from charset_normalizer import CharsetMatch

MAX_BYTES = 200 * 1024 * 1024

_SAMPLE_BYTES = 1024 * 1024
_LONGEST_LINE = 1_000_000
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# A table has too little prose to tell these from the dozens of encodings that no exporter writes.
_ENCODINGS = (
    "utf_8 utf_16 utf_16_le utf_16_be utf_32 cp1250 cp1251 cp1252 cp1253 cp1254 cp1255 cp1256 cp874 koi8_r "
    "cp932 euc_jp gb18030 cp949 cp950"
)

SheetRow = tuple[int, list[str]]
"""A line number and its cells."""


class Sheet(NamedTuple):
    name: str
    rows: Callable[[], Iterator[SheetRow]]
    """Starts from the top each time, so that no caller has to keep the rows."""
    separator: str = ""

    def place(self, line: int) -> str:
        return f"{self.name}, line {line}"


def read_sheets(path: Path, expected: str, is_header: Callable[[list[str]], bool] = lambda _: False) -> list[Sheet]:
    """The sheets of a file; a CSV file has one. `expected` is a heading that the file should have, if one is known.

    A table of prose has few figures to show its separator, so its reader says what its header looks like.
    """
    head = _head(path)
    if head.startswith(_WORKBOOK_SIGNATURES):
        return _workbook(path)
    encoding, text = _decode(path, head, expected)
    separator = _separator(text, is_header)
    return [Sheet(path.name, partial(_csv_rows, path, encoding, separator), separator)]


def _head(path: Path) -> bytes:
    try:
        if not path.is_file():
            raise InputError(f"{path}: there is no such file. Give the path of a CSV or xlsx export.")
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path.name} is over the limit of 200 MB for a metric file. Export a shorter period.")
        with path.open("rb") as file:
            head = file.read(_SAMPLE_BYTES)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    if len(head) < _SAMPLE_BYTES:
        return head
    # Stop between two characters: at a line end, which in UTF-16 is at an even offset.
    end = max(head.rfind(b"\n"), head.rfind(b"\r"))
    return head[: end - end % 2 if b"\0" in head[:100] else end]


def _decode(path: Path, head: bytes, expected: str) -> tuple[str, str]:
    from charset_normalizer import from_bytes

    matches = from_bytes(head, cp_isolation=_ENCODINGS.split(), threshold=1, preemptive_behaviour=False)
    match = max(matches, key=lambda each: _likelihood(each, expected), default=None)
    text = str(match).lstrip("\ufeff")
    if match is None or len(re.findall(r"[\0-\x08\x0e-\x19]", text)) > len(text) / 50 or text.startswith("%PDF"):
        raise InputError(f"{path.name} is neither text nor a workbook. Export it as CSV or xlsx.")
    if not text.strip():
        raise InputError(f"{path.name} is empty. Export it again.")
    return "utf_8_sig" if match.encoding in ("ascii", "utf_8") else match.encoding, text


def _likelihood(match: "CharsetMatch", expected: str) -> tuple[float, ...]:
    """A few headings fit several encodings, so the one that spells an export's own words is preferred."""
    top = str(match)[:5000]
    known = sum(bool(words.search(top)) for words in (DATE, TOTAL, MONEY, *PERIODS.values()))
    known += sum(bool(month_of(word)) for word in set(re.findall(r"[^\s\d;,\"]{3,20}(?=\W{1,5}\d{4})", top)))
    is_western = "cp1252" in match.could_be_from_charset
    return match.encoding == "utf_8", expected.casefold() in top.casefold(), known, -match.chaos, is_western


def _separator(text: str, is_header: Callable[[list[str]], bool]) -> str:
    """The one that sets most dates and numbers apart. csv.Sniffer is misled by titles and by decimal commas."""
    if declared := re.match(r'"?sep=([^"\r\n])', text, re.I):
        return declared[1]
    lines = [line[:2000] for line in islice(text.splitlines(), 300)]

    def fit(separator: str) -> tuple[bool, int]:
        split = (next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in lines)
        rows = [[cell.strip() for cell in cells] for cells in split if len(cells) > 1]
        return any(map(is_header, rows)), sum(
            1 + 2 * any(spell(without_clock(cell)) for cell in row) + 2 * any(map(read_number, row)) for row in rows
        )

    return max("\t;|,", key=fit)


def _csv_rows(path: Path, encoding: str, separator: str) -> Iterator[SheetRow]:
    with path.open(encoding=encoding, newline="") as file:
        reader = csv.reader(_lines(file), delimiter=separator, skipinitialspace=True, strict=True)
        line = 1
        try:
            for cells in reader:
                yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise InputError(f"{path.name}, line {line}: this is not valid CSV ({error}). Check its quotes.") from error
        except UnicodeError as error:
            raise InputError(f"{path.name}: the encoding changes after line {line}. Save it as UTF-8.") from error


def _lines(file: TextIO) -> Iterator[str]:
    """The csv module would take in a line of any length, and make a cell of each separator in it."""
    while line := file.readline(_LONGEST_LINE + 1):
        if len(line) > _LONGEST_LINE:
            raise csv.Error(f"a line has over {_LONGEST_LINE:,} characters")
        yield line.removeprefix("\ufeff")  # Files that were joined keep a byte-order mark each.


def _workbook(path: Path) -> list[Sheet]:
    from prefect_pulse.metrics.exports.workbook import read_workbook

    def numbered(rows: Callable[[], Iterator[list[str]]]) -> Iterator[SheetRow]:
        return enumerate(rows(), 1)

    return [
        Sheet(f'{path.name}, sheet "{name}"', partial(numbered, rows)) for name, rows in read_workbook(path).items()
    ]
