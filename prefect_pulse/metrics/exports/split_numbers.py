"""A number such as 1,234 that lacks its quotes, and so falls into two cells of a row that has room for them."""

import re
from itertools import pairwise

from prefect_pulse.errors import InputError
from prefect_pulse.metrics.exports.columns import Columns
from prefect_pulse.metrics.exports.numbers import read_number
from prefect_pulse.wording import one_line

_GROUPED = re.compile(r"\D*[1-9]\d{0,2},\d{3}(?:\.\d+)?\D*")
_DECIMAL = re.compile(r"\D*\d+,\d\d?\D*")

_Shape = tuple[int, bool]
"""How many cells a row has, and whether it ends in a digit."""


class SplitNumbers:
    """Such a row has more cells and more numbers than another, and no row of its shape is plainly whole."""

    def __init__(self, columns: Columns) -> None:
        self._columns, self._width = columns, len(columns.table.headings)
        fitting = (row for row in columns.table.sample if len(row) <= self._width)
        self._numeric = {at for row in fitting for at, cell in enumerate(row) if cell[:1].isdigit()}
        self._whole: set[_Shape] = set()
        self._numbers: dict[_Shape, int] = {}
        self._suspects: dict[_Shape, tuple[int, str]] = {}

    def see(self, line: int, cells: list[str], length: int) -> None:
        """`length` is the row's own, before it was filled up to the header's."""
        if (shape := (length, cells[length - 1][-1:].isdigit())) in self._whole:
            return
        if shape not in self._numbers:
            self._numbers[shape] = sum(bool(read_number(cell.strip())) for cell in cells)
        if joined := self._joined(cells[:length]):
            self._suspects.setdefault(shape, (line, joined))
        else:
            self._whole.add(shape)

    def require_none(self) -> None:
        for shape, (line, joined) in self._suspects.items():
            has_more = any(it[0] < shape[0] and count < self._numbers[shape] for it, count in self._numbers.items())
            if has_more and shape not in self._whole and self._columns.table.sheet.separator == ",":
                raise InputError(
                    f'{self._columns.table.sheet.place(line)}: "{one_line(joined, 60)}" may be one number or two, '
                    "since the row has more cells than others. Put quotes around it, or give all rows as many cells."
                )

    def _joined(self, cells: list[str]) -> str | None:
        """Up to the value, since a split further on does not move it."""
        for at, pair in enumerate(pairwise(cells[: self._columns.value + 2])):
            text, has_spilled = ",".join(pair), len(cells) > self._width and at + 1 not in self._numeric
            if _GROUPED.fullmatch(text) or (has_spilled and _DECIMAL.fullmatch(text)):
                return text
        return None
