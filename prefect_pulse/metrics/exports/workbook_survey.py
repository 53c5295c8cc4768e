"""What calamine does not tell of an xlsx file: whether it will fit in memory, and its percentages and formulas.

calamine holds each sheet as a full rectangle, with a copy of its text in every cell, and aborts the process when memory
runs out. So the parts are streamed past first.
"""

import posixpath
import re
from collections.abc import Callable
from functools import lru_cache, reduce
from typing import NamedTuple
from xml.parsers import expat
from zipfile import ZipFile

from prefect_pulse.errors import InputError

MAX_BYTES, MAX_CELLS = 500_000_000, 10_000_000

_LAST_COLUMN = 16_383
_BUILT_IN_FORMATS = {"9": "0%", "10": "0.00%"}
_LITERAL = re.compile(r'"[^"]*"|[\\_*].')

Attributes = dict[str, str]


class SpecialCells(NamedTuple):
    """For each row of a sheet that has any, a bit for each such column. Both count from 0."""

    percentages: dict[int, int]
    formulas: dict[int, int]
    """But for those whose result is text, which may be empty."""


class WorkbookSurvey:
    def __init__(self, parts: ZipFile, file_name: str) -> None:
        self._parts, self._file_name = parts, file_name
        self._names = {name.replace("\\", "/").lstrip("/").lower(): name for name in parts.namelist()}
        self._bytes, self._cells = sum(part.file_size for part in parts.infolist()), 0

    def special_cells(self) -> dict[str, SpecialCells]:
        self._require_within_limits()
        styles, lengths, found = self._percent_styles(), self._text_lengths(), {}
        for name, part in self._sheets().items():
            sheet = _Sheet(styles, lengths)
            self._stream(part, sheet.start, sheet.text)
            self._bytes, self._cells = self._bytes + sheet.shared_text, self._cells + sheet.cells
            self._require_within_limits()
            found[name] = sheet.special
        return found

    def _require_within_limits(self) -> None:
        if self._bytes > MAX_BYTES:
            raise InputError(f"{self._file_name} unpacks to over the limit of 500 MB for a workbook. Export it as CSV.")
        if self._cells > MAX_CELLS:
            raise InputError(
                f"{self._file_name} spans {self._cells:,} cells, over the limit of {MAX_CELLS:,} for a workbook. "
                "Clear any stray cell far from its table, or export it as CSV."
            )

    def _sheets(self) -> dict[str, str]:
        links = self._elements("xl/_rels/workbook.xml.rels", "Relationship")
        parts = {link["Id"]: posixpath.normpath(posixpath.join("/xl", link["Target"]))[1:] for _, link in links}
        return {
            sheet["name"]: parts[link]
            for _, sheet in self._elements("xl/workbook.xml", "sheet")
            for name, link in sheet.items()
            if name.endswith(":id")
        }

    def _percent_styles(self) -> set[str]:
        formats, styles = dict(_BUILT_IN_FORMATS), list[str]()
        has_styles = "xl/styles.xml" in self._names
        for tag, found in self._elements("xl/styles.xml", "numFmt", "cellXfs", "xf") if has_styles else ():
            if tag == "numFmt":
                formats[found["numFmtId"]] = _LITERAL.sub("", found.get("formatCode", ""))
            elif tag == "cellXfs":  # Those before it are named styles, which no cell refers to.
                styles.clear()
            else:
                styles.append(formats.get(found.get("numFmtId", ""), ""))
        return {str(number) for number, code in enumerate(styles) if "%" in code}

    def _text_lengths(self) -> list[int]:
        lengths: list[int] = []

        def start(tag: str, _: Attributes) -> None:
            if tag.rpartition(":")[2] == "si":
                lengths.append(0)

        def text(piece: str) -> None:
            if lengths:
                lengths[-1] += len(piece)

        if "xl/sharedstrings.xml" in self._names:
            self._stream("xl/sharedstrings.xml", start, text)
        return lengths

    def _elements(self, part: str, *tags: str) -> list[tuple[str, Attributes]]:
        found = []

        def start(tag: str, attributes: Attributes) -> None:
            if (tag := tag.rpartition(":")[2]) in tags:
                found.append((tag, attributes))

        self._stream(part, start, None)
        return found

    def _stream(self, part: str, start: Callable[[str, Attributes], None], text: Callable[[str], None] | None) -> None:
        parser = expat.ParserCreate()
        parser.StartElementHandler, parser.CharacterDataHandler, parser.buffer_text = start, text, True
        with self._parts.open(self._names[part.lower()]) as file:
            while piece := file.read(1 << 20):
                parser.Parse(piece)


class _Sheet:
    def __init__(self, percent_styles: set[str], text_lengths: list[int]) -> None:
        self._percent_styles, self._text_lengths = percent_styles, text_lengths
        self._row = self._column = self._last_row = self._last_column = -1
        self._cell: Attributes = {}
        self._is_shared = False
        self.shared_text = 0
        self.special = SpecialCells({}, {})

    @property
    def cells(self) -> int:
        return (self._last_row + 1) * (self._last_column + 1)

    def start(self, tag: str, attributes: Attributes) -> None:
        """A row or a cell that does not say where it is follows the one before."""
        tag, self._is_shared = tag.rpartition(":")[2], False
        if tag == "c":
            self._cell, self._column = attributes, self._column + 1
            if place := attributes.get("r"):
                letters = place.rstrip("0123456789")
                self._row, self._column = int(place[len(letters) :]) - 1, _column_number(letters)
        elif tag == "row":
            self._row, self._column = int(attributes.get("r", self._row + 2)) - 1, -1
        elif tag in ("v", "is"):
            self._take_value()
        elif tag == "f" and self._cell.get("t") != "str":
            self._extend()
            self._mark(self.special.formulas)

    def text(self, piece: str) -> None:
        if self._is_shared and piece.strip():
            self.shared_text += self._text_lengths[int(piece)]

    def _take_value(self) -> None:
        self._extend()
        self._is_shared = self._cell.get("t") == "s"
        if self._cell.get("s", "0") in self._percent_styles:
            self._mark(self.special.percentages)

    def _extend(self) -> None:
        if self._column > _LAST_COLUMN:
            raise ValueError("no sheet has that column")
        self._last_row, self._last_column = max(self._last_row, self._row), max(self._last_column, self._column)

    def _mark(self, rows: dict[int, int]) -> None:
        if self.cells <= MAX_CELLS:
            rows[self._row] = rows.get(self._row, 0) | 1 << self._column


@lru_cache(maxsize=1024)
def _column_number(letters: str) -> int:
    return reduce(lambda number, letter: number * 26 + ord(letter) - ord("A") + 1, letters[:4].upper(), 0) - 1
