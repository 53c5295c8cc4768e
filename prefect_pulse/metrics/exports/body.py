"""Reads the rows of one table, and tells its totals and footers from its mistakes."""

import math
import unicodedata
from collections.abc import Callable, Iterator
from datetime import date
from typing import NamedTuple

from prefect_pulse.errors import InputError
from prefect_pulse.metrics.exports.columns import Columns
from prefect_pulse.metrics.exports.dates import is_date, is_range, seconds_into_day, without_clock
from prefect_pulse.metrics.exports.numbers import MISSING, read_number
from prefect_pulse.metrics.exports.options import option
from prefect_pulse.metrics.exports.sheets import SheetRow
from prefect_pulse.metrics.exports.split_numbers import SplitNumbers
from prefect_pulse.metrics.exports.subtotals import (
    Group,
    RowKind,
    Tallies,
    claim_of,
    period_beyond_its_parts,
    unsettled_sum,
    without_subtotals,
)
from prefect_pulse.metrics.exports.tables import is_comment, trimmed
from prefect_pulse.metrics.exports.tally import DayTally, fold
from prefect_pulse.metrics.exports.values import ValueColumn
from prefect_pulse.metrics.exports.vocabulary import TOTAL
from prefect_pulse.metrics.observation import Labels
from prefect_pulse.wording import one_line, printable
from prefect_pulse.workflow.metric import Kind

_NO_LABEL = "(none)"


class _Stray(NamedTuple):
    """A row with a value and no date."""

    line: int
    when: str
    value: str
    above_data: bool
    after_gap: bool


def _says_total(when: str, cells: list[str]) -> bool:
    return bool(TOTAL.search(when)) or (not when and any(TOTAL.fullmatch(cell.strip(" :")) for cell in cells))


def _label(cell: str) -> str:
    """One spelling for each, so that padding or a line break does not make two topics of one."""
    return " ".join(printable(unicodedata.normalize("NFC", cell)).split())


class TableBody:
    """Rows are tallied under their dates as written, since only the whole column shows how to read those."""

    def __init__(self, columns: Columns, values: ValueColumn, kind: Kind) -> None:
        self.columns, self._values, self._kind = columns, values, kind
        self.places: dict[str, str] = {}
        """Where each distinct date first stands."""
        self.rows = 0
        self._label_columns = list(columns.labels.values())
        self._tallies: dict[tuple[str, RowKind, tuple[str, ...]], DayTally] = {}
        # Among single days, a range is the total of them.
        dates = columns.table.values(columns.date)
        self._has_ranges = sum(map(is_range, dates)) * 2 >= len(dates)
        self._above: list[_Stray] = []
        self._below: list[_Stray] = []

    def read(self, rows: Iterator[SheetRow]) -> None:
        columns, places, width, after_gap = self.columns, self.places, len(self.columns.table.headings), False
        split = SplitNumbers(columns)
        for line, cells in rows:
            cells += [""] * (width - (length := len(cells)))
            when, value = columns.when(cells), trimmed(cells[columns.value])
            day = without_clock(when)
            if day not in places and is_date(day) and (self._has_ranges or not is_range(day)):
                places[day] = columns.table.sheet.place(line)
            if day in places:
                if self._below or len(cells) > width:
                    self._require_well_formed(line, cells, width)
                if value.lower() not in MISSING:
                    split.see(line, cells, length)
                    self._add(line, cells, day, when, value)
                after_gap = False
            elif value.lower() in MISSING or is_comment(cells):
                after_gap = after_gap or not any(cells)
            elif not _says_total(when, cells):
                self._set_aside(_Stray(line, when, value, not places, after_gap))
        split.require_none()
        for stray in self._above + self._below:
            if not self._is_total_or_footer(stray):
                raise self._undated(stray)

    @property
    def has_rows_that_share_a_day(self) -> bool:
        return self.rows > len(self._tallies)

    def values(self, days: dict[str, date], redact: Callable[[str], str]) -> dict[tuple[date, Labels], float]:
        tallies: dict[tuple[date, Labels], DayTally] = {}
        groups = {Group(*group): tally for group, tally in self._tallies.items()}
        kept = without_subtotals(groups, days)
        if self._kind == "flow":
            self._require_clear_sums(groups, kept, days)
        labelled_days = {days[group.day] for group in kept if any(map(_label, group.labels))}
        for (day, _, cells), tally in kept.items():
            texts = (redact(_label(cell)) for cell in cells)
            labels = tuple((name, text) for name, text in zip(self.columns.labels, texts, strict=True) if text)
            if not labels and days[day] in labelled_days:  # With no label it would count as the whole day's total.
                labels = tuple((name, _NO_LABEL) for name in self.columns.labels)
            fold(tallies, (days[day], labels), tally)
        in_file_order = [days[text] for text in self.places]
        newest_first = in_file_order[:1] > in_file_order[-1:]
        return {key: tally.value(self._kind, newest_first) for key, tally in tallies.items()}

    def _require_clear_sums(self, groups: Tallies, kept: Tallies, days: dict[str, date]) -> None:
        if period := period_beyond_its_parts(groups, kept, days):
            raise InputError(
                f'{self.places[period]}: "{period}" overlaps other rows, and is more than their sum. '
                "Keep either that row, or the ones within its period."
            )
        if day := unsettled_sum(kept):
            raise InputError(
                f'{self.places[day]}: on {day} and other days, rows that say "All" or "Total" are near the sum of the '
                "rest, but do not always equal it. Keep only those rows, or only the rest."
            )

    def _add(self, line: int, cells: list[str], day: str, when: str, text: str) -> None:
        value = self._values.read(self.columns, line, cells, text)
        seconds = seconds_into_day(when) if self._kind == "level" and when != day else 0
        labels = tuple(map(cells.__getitem__, self._label_columns)) if self._label_columns else ()
        fold(self._tallies, (day, claim_of(cells), labels), DayTally(value, 1, seconds, value, value))
        self.rows += 1

    def _require_well_formed(self, line: int, cells: list[str], width: int) -> None:
        if self._below:
            raise self._undated(self._below[0])
        if "".join(cells[width:]).strip():
            raise InputError(
                f"{self.columns.table.sheet.place(line)}: the row has {len(cells)} cells and the header {width}. "
                "Put quotes around any value that contains the separator."
            )

    def _set_aside(self, stray: _Stray) -> None:
        """Only the two ends of a table may have such rows, and only a few."""
        strays = self._above if stray.above_data else self._below
        strays.append(stray)
        if len(strays) > 100:
            raise self._undated(strays[0])

    def _is_total_or_footer(self, stray: _Stray) -> bool:
        number = read_number(stray.value)
        if number is None:
            return not stray.when[:1].isdigit()
        if any(map(str.isdigit, stray.when)) and not is_range(stray.when):
            return False
        if (stray.after_gap and not stray.above_data) or (self._kind == "rate" and not stray.when):
            return True
        # A total under a blank, or under a word in an unknown language, shows itself by its value.
        total = sum(tally.total for tally in self._tallies.values())
        return any(math.isclose(value, total, rel_tol=1e-4) for value in number.by_mark.values())

    def _undated(self, stray: _Stray) -> InputError:
        return InputError(
            f'{self.columns.table.sheet.place(stray.line)}: "{one_line(stray.when, 60)}" in '
            f'"{self.columns.date_heading}" is not a date, but the row has the value "{one_line(stray.value, 60)}". '
            f"Correct or remove the row, or choose another column with {option('date_column')}."
        )
