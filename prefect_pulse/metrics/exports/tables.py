"""Finds the tables in a sheet, among titles, comments and one another."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from itertools import dropwhile, groupby, takewhile

from prefect_pulse.metrics.exports.dates import is_date, spell
from prefect_pulse.metrics.exports.numbers import MISSING, read_number
from prefect_pulse.metrics.exports.sheets import Sheet, SheetRow
from prefect_pulse.metrics.exports.vocabulary import DATE, is_date_word, period_of, plain

_SAMPLE_ROWS = 200
_has_digit = re.compile(r"\d").search


@dataclass
class ExportTable:
    sheet: Sheet
    header: SheetRow
    """Line 0 and no cells, where the table has none."""
    sample: list[list[str]]
    """Its first rows."""
    end: int
    """The first line after it."""
    covered: list[date]
    """The dates in the comments above it."""

    @cached_property
    def headings(self) -> list[str]:
        """A distinct name for each column."""
        cells = [" ".join(cell.split()) for cell in self.header[1]] or [""] * max(map(len, self.sample))
        uses = Counter(cells)
        return [
            f"column {number}" if not cell else cell if uses[cell] == 1 else f"{cell} (column {number})"
            for number, cell in enumerate(cells, 1)
        ]

    def find(self, name: str) -> int | None:
        for spelled in (str.strip, str.casefold, plain):
            found = [index for index, heading in enumerate(self.headings) if spelled(heading) == spelled(name)]
            if len(found) == 1:
                return found[0]
        return None

    def values(self, column: int) -> list[str]:
        """The sample's cells in a column, but for missing ones."""
        return [row[column] for row in self.sample if column < len(row) and row[column].lower() not in MISSING]


@dataclass
class _Block:
    """The lines from one possible header to the next."""

    covered: list[date]
    sample: list[SheetRow] = field(default_factory=list)
    end: int = 0


def find_tables(sheet: Sheet, wanted: str) -> Iterator[ExportTable]:
    """Each table with rows. Where a header has several lines, the one with the `wanted` heading counts."""
    previous = None
    for block in _blocks(sheet):
        above = takewhile(lambda row: not _is_record(row[1]), block.sample)
        header = max((row for row in above if _is_header(row[1])), key=lambda row: _rank(row, wanted), default=(0, []))
        sample = [cells for line, cells in block.sample if line > header[0]]
        if previous and sample and _is_note(header[1], sample[0], previous):
            header = (header[0], previous.header[1])
        if sample:
            previous = ExportTable(sheet, header, sample, block.end, block.covered)
            yield previous


def bodies(tables: Sequence[ExportTable]) -> Iterator[tuple[ExportTable, Iterator[SheetRow]]]:
    """The rows under each table's header, from one reading of each sheet."""
    for sheet, on_sheet in groupby(tables, key=lambda table: table.sheet):
        rows = sheet.rows()
        for table in on_sheet:
            yield table, _between(rows, table.header[0], table.end)


def is_comment(cells: Sequence[str]) -> bool:
    """Whether a row starts with a # that is not a hashtag, nor a heading such as "# of visits"."""
    return bool(re.match(r"#(\s|[-#=]|\D+:)", cells[0])) and not any(is_date_word(cell.strip()) for cell in cells)


def trimmed(cell: str) -> str:
    """A cell without the space around it. A workbook's number has none, and keeps its type."""
    return cell if (text := cell.strip()) == cell else text


def _between(rows: Iterator[SheetRow], header: int, end: int) -> Iterator[SheetRow]:
    return takewhile(lambda row: row[0] < end, dropwhile(lambda row: row[0] <= header, rows))


def _blocks(sheet: Sheet) -> Iterator[_Block]:
    block, covered, after_gap, line = _Block([]), list[date](), True, 0
    for line, raw in sheet.rows():
        # Most rows of a long table need no closer look than this.
        if len(block.sample) == _SAMPLE_ROWS and not after_gap and len(raw) > 1:
            text = "".join(raw)
            if _has_digit(text) and text[0] != "#":
                continue
        cells = [trimmed(cell) for cell in raw]
        if _filled(cells) < 2 or is_comment(cells):
            covered += _dates_in(" ".join(cells)) if cells and cells[0].startswith("#") else []
            after_gap = after_gap or not any(map(_is_figure, cells))
            continue
        if (after_gap or _interrupts(cells, block)) and _is_header(cells):
            block.end = line
            yield block
            block, covered = _Block(covered or block.covered), []
        if len(block.sample) < _SAMPLE_ROWS:
            block.sample.append((line, cells))
        after_gap = False
    block.end = line + 1
    yield block


def _interrupts(cells: list[str], block: _Block) -> bool:
    """Whether a row may be a new header although no gap sets it apart."""
    is_repeated = bool(block.sample) and sorted(cells) == sorted(block.sample[0][1])
    return (is_repeated or any(map(is_date_word, cells))) and any(_has_digit("".join(row)) for _, row in block.sample)


def _dates_in(comment: str) -> list[date]:
    spellings = map(spell, re.findall(r"(?<!\d)\d{4}[-/]?\d\d[-/]?\d\d(?!\d)", comment))
    return [day for spelling in spellings if spelling and (day := spelling.day("YMD"))]


def _filled(cells: Sequence[str]) -> int:
    return len(cells) - cells.count("")


def _is_figure(cell: str) -> bool:
    return bool(read_number(cell)) or (cell[:1].isdigit() and is_date(cell))


def _is_header(cells: list[str]) -> bool:
    return (not any(map(read_number, cells)) or any(map(is_date_word, cells))) and not any(map(is_date, cells))


def _is_record(cells: list[str]) -> bool:
    numbers = sum(read_number(cell) is not None for cell in cells)
    return numbers > 0 and not _is_header(cells) and (numbers > 1 or any(map(is_date, cells)))


def _rank(row: SheetRow, wanted: str) -> tuple[bool, bool, int, int]:
    line, cells = row
    return bool(wanted) and plain(wanted) in map(plain, cells), any(map(is_date_word, cells)), _filled(cells), line


def _is_note(header: list[str], first: list[str], previous: ExportTable) -> bool:
    """Whether what looked like a header is too poor a one, and the table above goes on below it."""
    goes_on = [*map(is_date, first)] == [*map(is_date, previous.sample[-1])]
    is_poor = _filled(header) < _filled(first) or any(map(is_date_word, previous.headings))
    return goes_on and is_poor and not any(DATE.search(cell) or period_of(cell) for cell in header)
