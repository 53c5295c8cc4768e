"""An xlsx workbook's sheets, as rows of text that read as they would in its CSV export."""

import math
import zlib
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from decimal import Decimal
from functools import partial
from pathlib import Path
from xml.parsers.expat import ExpatError
from zipfile import BadZipFile, ZipFile

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from prefect_pulse.errors import InputError
from prefect_pulse.metrics.exports.numbers import Exact, Percentage
from prefect_pulse.metrics.exports.workbook_survey import SpecialCells, WorkbookSurvey

_DAMAGE = (CalamineError, BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ExpatError, LookupError, ValueError)
_UNCALCULATED = "=formula (open and save the workbook to calculate it)"
"""A program that writes a formula saves no result with it, and an empty cell would pass for a missing value."""


def read_workbook(path: Path) -> dict[str, Callable[[], Iterator[list[str]]]]:
    """The rows of each sheet that has any, from its first line."""
    try:
        with ZipFile(path) as parts:
            special = WorkbookSurvey(parts, path.name).special_cells()
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            sheets = [workbook.get_sheet_by_name(name, load_merged_cells=False) for name in workbook.sheet_names]
        return {sheet.name: partial(_rows, sheet, special[sheet.name]) for sheet in sheets if sheet.height}
    except _DAMAGE:
        raise InputError(
            f"{path.name} is not a workbook that can be read. Save it as CSV, or as xlsx with no password."
        ) from None


def _rows(sheet: CalamineSheet, special: SpecialCells) -> Iterator[list[str]]:
    _, first_column = sheet.start or (0, 0)
    typed: Iterator[Sequence[object]] = sheet.iter_rows(preserve_errors=True)
    for row, cells in enumerate(typed):
        percentages, formulas = (marked.get(row, 0) >> first_column for marked in special)
        yield [
            _text(cell, is_percentage=bool(percentages >> column & 1))
            or (_UNCALCULATED if formulas >> column & 1 else "")
            for column, cell in enumerate(cells)
        ]


def _text(cell: object, is_percentage: bool) -> str:
    if isinstance(cell, timedelta):
        cell = cell.total_seconds()
    if not isinstance(cell, float) or not math.isfinite(cell):
        return str(getattr(cell, "value", cell))  # An error cell keeps its text in `value`.
    if is_percentage:
        return Percentage(float(Decimal(repr(cell)) * 100))
    return str(int(cell)) if cell.is_integer() else Exact(cell)
