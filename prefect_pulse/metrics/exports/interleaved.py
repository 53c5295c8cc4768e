"""A table whose rows are of several series, which no sum or latest value of a day would tell apart."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice

from prefect_pulse.errors import InputError
from prefect_pulse.metrics.exports.columns import Columns, numeric_columns
from prefect_pulse.metrics.exports.dates import is_date, without_clock
from prefect_pulse.metrics.exports.options import option
from prefect_pulse.metrics.exports.sheets import SheetRow
from prefect_pulse.metrics.exports.subtotals import claim_of
from prefect_pulse.metrics.exports.tables import bodies
from prefect_pulse.metrics.exports.vocabulary import HOUR, METRIC, plain
from prefect_pulse.wording import listing, one_line


def rows_of_the_metric(columns: Columns, rows: Iterator[SheetRow], names: Sequence[str]) -> Iterator[SheetRow]:
    """Where a column says which metric each row is of, those of the one called by one of `names`."""
    table = columns.table
    at = next((it for it in _text_columns(columns) if METRIC.fullmatch(plain(table.headings[it]))), None)
    found = {plain(cells[at]): cells[at].strip() for _, cells in _dated_rows(columns)} if at is not None else {}
    if at is None or len(found) < 2:
        return rows
    if not (wanted := next((name for name in map(plain, names) if name in found), None)):
        metrics = listing([f'"{one_line(name, 60)}"' for name in islice(found.values(), 20)])
        raise InputError(
            f'{table.sheet.name} has rows of several metrics under "{table.headings[at]}": {metrics}. '
            "Keep only the rows of one, or import the file into a metric that has its name."
        )
    return (row for row in rows if len(row[1]) > at and plain(row[1][at]) == wanted)


def require_one_level(columns: Columns) -> None:
    """A day's last row is its level, unless on most days the rows are of the same two things, such as accounts."""
    headings, texts = columns.table.headings, _text_columns(columns)
    others = [
        it
        for it in _other_columns(columns)
        if not METRIC.fullmatch(plain(headings[it])) and not HOUR.search(headings[it])
    ]
    firsts: dict[tuple[str, ...], list[str]] = {}
    pairs: dict[int, tuple[str, str]] = {}
    times: defaultdict[int, set[tuple[str, ...]]] = defaultdict(set)
    for day, cells in _dated_rows(columns) if others else ():
        first = firsts.setdefault(key := (day, *map(cells.__getitem__, columns.labels.values())), cells)
        if first[columns.date] == cells[columns.date]:
            for at in (at for at in others if first[at] != cells[at]):
                if set(pairs.setdefault(at, (first[at], cells[at]))) == {first[at], cells[at]}:
                    times[at].add(key)
    # Any two rows differ in their figures, so only a pair that comes back shows a column of numbers to be ids.
    for at in (at for at in times if 2 * len(times[at]) > len(firsts) and (at in texts or len(times[at]) > 1)):
        heading, examples = headings[at], listing([f'"{one_line(it, 60)}"' for it in pairs[at]])
        raise InputError(
            f'{columns.table.sheet.name} has a row of "{columns.value_heading}" for each "{heading}", such as '
            f'{examples}, and a level has one value a day. Give "{heading}" to {option("labels")}, '
            "or keep only the rows of one."
        )


def _text_columns(columns: Columns) -> list[int]:
    return sorted({*_other_columns(columns)} - {*numeric_columns(columns.table)})


def _other_columns(columns: Columns) -> list[int]:
    taken = {columns.date, columns.value, *columns.labels.values()}
    return [it for it in range(len(columns.table.headings)) if it not in taken]


def _dated_rows(columns: Columns) -> Iterator[tuple[str, list[str]]]:
    """Each with its day as written. Totals are left out."""
    (table, rows), is_a_day = next(bodies([columns.table])), cache(is_date)
    for _, cells in rows:
        cells = cells + [""] * (len(table.headings) - len(cells))
        if is_a_day(day := without_clock(columns.when(cells))) and claim_of(cells) != "total":
            yield day, cells
