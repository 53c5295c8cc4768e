"""A metric's values from a file, as an analytics tool exported it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache
from pathlib import Path

from prefect_pulse.errors import InputError
from prefect_pulse.metrics.exports.body import TableBody
from prefect_pulse.metrics.exports.columns import choose_columns
from prefect_pulse.metrics.exports.date_order import read_days
from prefect_pulse.metrics.exports.interleaved import require_one_level, rows_of_the_metric
from prefect_pulse.metrics.exports.sheets import read_sheets
from prefect_pulse.metrics.exports.tables import bodies, find_tables
from prefect_pulse.metrics.exports.values import ValueColumn
from prefect_pulse.metrics.observation import Labels, Observation
from prefect_pulse.workflow.metric import ExportOptions, Kind


@dataclass(frozen=True)
class Export:
    observations: list[Observation]
    """Sorted by day, with at most one for each day and set of labels."""
    column: str
    date_column: str
    rows: int
    """How many rows had a date and a value."""


def read_export(
    path: Path, options: ExportOptions, kind: Kind, names: Sequence[str] = (), redact: Callable[[str], str] = str
) -> Export:
    """Where `options` names no column, take the only one with numbers, or the one called by one of `names`.

    Labels pass through `redact` before rows are folded, so those that it makes alike count together.
    """
    wanted = options.column or ""
    tables = [table for sheet in read_sheets(path, wanted) for table in find_tables(sheet, wanted)]
    parts = choose_columns(path.name, tables, options, names)
    column, date_column = parts[0].value_heading, parts[0].date_heading

    values = ValueColumn(parts, options.decimal)
    read = [TableBody(columns, values, kind) for columns in parts]
    for body, (_, rows) in zip(read, bodies([columns.table for columns in parts]), strict=True):
        body.read(rows_of_the_metric(body.columns, rows, names))
        if kind == "level" and body.has_rows_that_share_a_day:
            require_one_level(body.columns)
    values.lost_thousands.require_none()
    if not any(body.rows for body in read):
        raise InputError(f'{path.name} has no values in "{column}". Export a period that has some.')

    places = {text: place for body in read for text, place in body.places.items()}
    days = read_days(places, date_column, options.date_order)
    return Export(_observations(read, days, cache(redact)), column, date_column, sum(body.rows for body in read))


def _observations(read: Sequence[TableBody], days: dict[str, date], redact: Callable[[str], str]) -> list[Observation]:
    """Tables that continue one another may overlap, as long as they agree."""
    merged: dict[tuple[date, Labels], float] = {}
    for body in read:
        for (day, labels), value in body.values(days, redact).items():
            if merged.setdefault((day, labels), value) != value:
                table = body.columns.table
                raise InputError(
                    f"{table.sheet.place(table.header[0])}: this table and an earlier one give different values of "
                    f'"{body.columns.value_heading}" for {day}. Keep only the table that you mean.'
                )
    return [Observation(day, value, labels) for (day, labels), value in sorted(merged.items())]
