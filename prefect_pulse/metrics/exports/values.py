"""A whole column of numbers, read with one decimal mark, in one currency and on one scale."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import cached_property

from prefect_pulse.errors import InputError
from prefect_pulse.metrics.exports.columns import Columns, numeric_columns
from prefect_pulse.metrics.exports.lost_thousands import LostThousands
from prefect_pulse.metrics.exports.numbers import BYTES_OR_BILLIONS, Number, decimal_mark, read_number
from prefect_pulse.metrics.exports.options import option
from prefect_pulse.metrics.exports.tables import bodies, trimmed
from prefect_pulse.metrics.exports.vocabulary import plain
from prefect_pulse.wording import one_line

_ONE = Decimal(1)


class ValueColumn:
    def __init__(self, parts: Sequence[Columns], chosen_mark: str | None) -> None:
        self._parts, self._chosen_mark = parts, chosen_mark
        self._currencies: dict[bool, str] = {}
        self._in_percent: bool | None = None
        self.lost_thousands = LostThousands()

    def read(self, columns: Columns, line: int, cells: list[str], text: str) -> Decimal:
        number = read_number(text)
        if number is None:
            raise _error(columns, line, text, "is not a number. Correct it, or leave the cell empty.")
        if text[-1] == "B" and BYTES_OR_BILLIONS.fullmatch(text) and not self._counts_billions:
            raise _error(columns, line, text, "could be bytes or billions. Write the column's numbers in full.")
        if (number.currency or columns.currency is not None) and columns.currency not in columns.labels.values():
            if number.currency:
                self._require_one_currency(columns, line, number.currency, in_cell=True)
            if columns.currency is not None and (code := cells[columns.currency].strip()):
                self._require_one_currency(columns, line, code, in_cell=False)
        value = number.by_mark.get(".")
        if value is None or value != number.by_mark.get(","):
            value = self._marked(columns, line, text, number)
        if number.is_percentage or (value < _ONE and value > 0):
            self._require_one_scale(columns, line, text, number.is_percentage)
        if self.lost_thousands.is_possible and not self._chosen_mark:
            self.lost_thousands.see(columns, line, value)
        return value

    def _marked(self, columns: Columns, line: int, text: str, number: Number) -> Decimal:
        if self._mark is None:
            meanings = f"{number.by_mark['.']} or {number.by_mark[',']}"
            raise _error(columns, line, text, f"could be {meanings}. Choose the mark with {option('decimal')}.")
        if self._mark not in number.by_mark:
            source = f"was chosen with {option('decimal')}" if self._chosen_mark else "other rows use"
            raise _error(
                columns, line, text, f'does not fit the decimal mark "{self._mark}", which {source}. Correct it.'
            )
        return number.by_mark[self._mark]

    @cached_property
    def _mark(self) -> str | None:
        return self._chosen_mark or decimal_mark(self._cells()) or self._mark_of_neighbours()

    @cached_property
    def _counts_billions(self) -> bool:
        """There is no fraction of a byte."""
        return any(re.search(r"[.,]\d\d? ?B$", cell) for cell in self._cells())

    def _cells(self) -> Iterator[str]:
        for columns, (_, rows) in zip(self._parts, bodies([part.table for part in self._parts]), strict=True):
            yield from (trimmed(cells[columns.value]) for _, cells in rows if columns.value < len(cells))

    def _mark_of_neighbours(self) -> str | None:
        columns = self._parts[0]
        others = set(numeric_columns(columns.table)) - {columns.date, *columns.labels.values()}
        marks = {decimal_mark(columns.table.values(index)) for index in others} - {None}
        return marks.pop() if len(marks) == 1 else None

    def _require_one_scale(self, columns: Columns, line: int, text: str, is_percentage: bool) -> None:
        """Beside 2.5%, a bare 0.031 may be 3.1% or 0.031%."""
        if self._in_percent is None:
            self._in_percent = is_percentage
        elif self._in_percent != is_percentage:
            problem = "is a percentage among fractions" if is_percentage else "is a fraction among percentages"
            raise _error(columns, line, text, f"{problem}. Write or format the whole column one way.")

    def _require_one_currency(self, columns: Columns, line: int, currency: str, in_cell: bool) -> None:
        first = self._currencies.setdefault(in_cell, currency)
        if currency == first or ((currency.isalpha() or first.isalpha()) and plain(currency) == plain(first)):
            return
        remedy = "export one currency at a time"
        if columns.currency is not None:
            remedy = f'keep them apart by giving "{columns.table.headings[columns.currency]}" to {option("labels")}'
        raise InputError(
            f'{columns.table.sheet.place(line)}: "{columns.value_heading}" mixes currencies ({first} and {currency}). '
            f"Choose a column in one currency with {option('column')}, or {remedy}."
        )


def _error(columns: Columns, line: int, text: str, problem: str) -> InputError:
    return InputError(
        f'{columns.table.sheet.place(line)}: "{one_line(text, 60)}" in "{columns.value_heading}" {problem}'
    )
