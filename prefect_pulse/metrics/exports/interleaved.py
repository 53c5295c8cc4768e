"""A table whose rows are of several series, which no sum or latest value of a day would tell apart."""

from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import cache
from itertools import islice, pairwise

from prefect_pulse.errors import InputError
from prefect_pulse.metrics.exports.columns import Columns, numeric_columns
from prefect_pulse.metrics.exports.dates import is_date, without_clock
from prefect_pulse.metrics.exports.numbers import read_number
from prefect_pulse.metrics.exports.options import option
from prefect_pulse.metrics.exports.sheets import SheetRow
from prefect_pulse.metrics.exports.subtotals import claim_of
from prefect_pulse.metrics.exports.tables import bodies
from prefect_pulse.metrics.exports.vocabulary import METRIC, TIME_OF_DAY, plain
from prefect_pulse.wording import listing, one_line

_MOST_DAYS = _MOST_ROWS_A_DAY = 200

_Day = list[list[str]]


def rows_of_the_metric(columns: Columns, rows: Iterator[SheetRow], names: Sequence[str]) -> Iterator[SheetRow]:
    """Where a column says which metric each row is of, those of the one called by one of `names`."""
    table, numeric = columns.table, numeric_columns(columns.table)
    at = next((it for it in _other_columns(columns) if _names_metrics(columns, it) and it not in numeric), None)
    if at is None:
        return rows
    found = {plain(cells[at]): cells[at].strip() for _, cells in _dated_rows(columns) if plain(cells[at])}
    if len(found) > 1 and (wanted := next((name for name in map(plain, names) if name in found), None)):
        return _under(wanted, at, rows)
    if len(metrics := [name for name in found.values() if claim_of([name]) != "total"]) > 1:
        listed = listing([f'"{one_line(name, 60)}"' for name in islice(metrics, 20)])
        raise InputError(
            f'{table.sheet.name} has rows of several metrics under "{table.headings[at]}": {listed}. '
            "Keep only the rows of one, or import the file into a metric that has its name."
        )
    return rows


def require_one_level(columns: Columns) -> None:
    """A day's last row is its level, unless on most days the rows are of the same two things, such as accounts."""
    if not (others := _other_columns(columns)):
        return
    days, numeric = _first_days(columns), numeric_columns(columns.table)
    if any(_is_running_balance(days, columns.value, at) for at in others if at in numeric):
        return
    for at in others:
        heading = columns.table.headings[at]
        seen = Counter(name for day in days if len(names := _distinct(day, at)) > 1 for name in names)
        if not seen or _names_metrics(columns, at) or TIME_OF_DAY.search(heading):
            continue
        (one, _), (other, times) = seen.most_common(2)
        # Any two rows differ in their figures, so only a pair that comes back shows a column of numbers to be ids.
        if 2 * times > len(days) and times > (at in numeric):
            examples = listing([f'"{one_line(it, 60)}"' for it in (one, other)])
            raise InputError(
                f'{columns.table.sheet.name} has a row of "{columns.value_heading}" for each "{heading}", such as '
                f'{examples}, and a level has one value a day. Give "{heading}" to {option("labels")}, '
                "or keep only the rows of one."
            )


def _under(wanted: str, at: int, rows: Iterator[SheetRow]) -> Iterator[SheetRow]:
    """A pivot table, or a merged cell, gives the name in only the first of its rows."""
    name = ""
    for line, cells in rows:
        if (name := plain("".join(cells[at : at + 1])) or name) == wanted:
            yield line, [*cells[:at], "", *cells[at + 1 :]]  # The name may be "Total", and the row still no subtotal.


def _first_days(columns: Columns) -> list[_Day]:
    """Of each day and set of labels, the rows that have the time of its first."""
    days: dict[tuple[str, ...], _Day] = {}
    for day, cells in _dated_rows(columns):
        key = (day, *map(cells.__getitem__, columns.labels.values()))
        if (key in days or len(days) < _MOST_DAYS) and claim_of(cells) != "total":
            rows = days.setdefault(key, [])
            if not rows or (len(rows) < _MOST_ROWS_A_DAY and rows[0][columns.date] == cells[columns.date]):
                rows.append(cells)
    return list(days.values())


def _distinct(day: _Day, at: int) -> list[str]:
    return list(dict.fromkeys(cells[at] for cells in day))


def _is_running_balance(days: list[_Day], value: int, amount: int) -> bool:
    """Whether the value moves from row to row by the amount, as in a statement."""

    def moves_by_it(one: list[str], other: list[str]) -> bool:
        steps = {abs(first - second) for first in _meanings(one[value]) for second in _meanings(other[value])}
        return any(size and abs(size) in steps for size in (*_meanings(one[amount]), *_meanings(other[amount])))

    moves = [moves_by_it(*rows) for day in days for rows in pairwise(day)]
    return 3 * sum(moves) > len(moves)  # Credits and debits may have a column each.


def _meanings(cell: str) -> list[Decimal]:
    return list(number.by_mark.values()) if (number := read_number(cell.strip())) else []


def _names_metrics(columns: Columns, at: int) -> bool:
    return bool(METRIC.fullmatch(plain(columns.table.headings[at])))


def _other_columns(columns: Columns) -> list[int]:
    taken = {columns.date, columns.value, *columns.labels.values()}
    return [it for it in range(len(columns.table.headings)) if it not in taken]


def _dated_rows(columns: Columns) -> Iterator[tuple[str, list[str]]]:
    """Each with its day as written."""
    (table, rows), is_a_day = next(bodies([columns.table])), cache(is_date)
    for _, cells in rows:
        cells = cells + [""] * (len(table.headings) - len(cells))
        if is_a_day(day := without_clock(columns.when(cells))):
            yield day, cells
