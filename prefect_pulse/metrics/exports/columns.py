"""Chooses the columns to read: dates, values, labels and currency."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from prefect_pulse.errors import InputError
from prefect_pulse.metrics.exports import vocabulary as words
from prefect_pulse.metrics.exports.counted_dates import Rewrite, numbered_weeks, offsets, serial
from prefect_pulse.metrics.exports.dates import is_date
from prefect_pulse.metrics.exports.numbers import is_currency, read_number
from prefect_pulse.metrics.exports.options import OptionName, option
from prefect_pulse.metrics.exports.tables import ExportTable
from prefect_pulse.wording import clip, suggest
from prefect_pulse.workflow.metric import ExportOptions


class Columns(NamedTuple):
    """Where one table keeps each thing."""

    table: ExportTable
    date: int
    rewrite: Rewrite | None
    value: int
    labels: dict[str, int]
    currency: int | None

    @property
    def date_heading(self) -> str:
        return self.table.headings[self.date]

    @property
    def value_heading(self) -> str:
        return self.table.headings[self.value]

    def when(self, cells: list[str]) -> str:
        written = cells[self.date].strip()
        return self.rewrite(written) if self.rewrite else written


class _Dated(NamedTuple):
    table: ExportTable
    dates: dict[int, Rewrite | None]


def choose_columns(
    file: str, tables: Sequence[ExportTable], options: ExportOptions, names: Sequence[str]
) -> list[Columns]:
    """The columns of the first table that has the metric, and of the later ones that continue it."""
    dated = _dated(file, tables, options.date_column)
    name = options.column or _only_metric(file, dated, names)
    holding = [(each, value) for each in dated if (value := each.table.find(name)) is not None]
    if not holding:
        raise _no_column(file, name, "column", _numeric_headings(dated), " beside a column of dates")
    # A report that has the metric by day as well as by week or month is read by day.
    holding.sort(key=lambda held: words.period_of(held[0].table.headings[min(held[0].dates)]) in ("week", "month"))
    first = _headings(holding[0][0])
    return [_columns(each, value, options) for each, value in holding if _headings(each) == first]


def numeric_columns(table: ExportTable) -> list[int]:
    return [index for index in range(len(table.headings)) if _mostly(read_number, table.values(index))]


def _columns(dated: _Dated, value: int, options: ExportOptions) -> Columns:
    table, labels = dated.table, {}
    date = _only_date(dated, value)
    for name in sorted(options.labels):
        if (index := table.find(name)) is None:
            raise _no_column(table.sheet.name, name, "labels", table.headings)
        labels[name] = index
    return Columns(table, date, dated.dates[date], value, labels, _currency_of(table, value))


def _dated(file: str, tables: Sequence[ExportTable], chosen: str | None) -> list[_Dated]:
    if chosen and tables and all(table.find(chosen) is None for table in tables):
        raise _no_column(file, chosen, "date_column", [heading for table in tables for heading in table.headings])
    if dated := [_Dated(table, dates) for table in tables if (dates := _date_columns(table, chosen))]:
        return dated
    if not tables:
        raise InputError(f"{file} has no rows of data. Export a table with a column of dates and one of values.")
    table = max(tables, key=lambda each: len(each.sample))
    raise InputError(
        f'{table.sheet.name} has no column of full dates: its rows read like "{clip(", ".join(table.sample[0]), 80)}". '
        f"Export a row for each date, with its year, or name the column with {option('date_column')}."
    )


def _date_columns(table: ExportTable, chosen: str | None) -> dict[int, Rewrite | None]:
    named = [index for index, heading in enumerate(table.headings) if words.is_date_word(heading)]
    candidates = [index for index in range(len(table.headings)) if not chosen or index == table.find(chosen)]
    samples = {index: list(dict.fromkeys(table.values(index)))[:12] for index in candidates}
    weeks = {index: numbered_weeks(table.headings[index], samples[index]) for index in candidates}
    if written := [index for index in candidates if weeks[index] or _mostly(is_date, samples[index])]:
        return {index: weeks[index] for index in written}
    for index in candidates:
        if rewrite := offsets(table.headings[index], table.values(index), table.covered):
            return {index: rewrite}
    # With "Year" beside "Month", neither is the date.
    for index in candidates if chosen else named if len(named) == 1 else ():
        rewrite = serial(table.headings[index])
        if chosen or any(is_date(rewrite(cell)) for cell in samples[index]):
            return {index: rewrite}
    return {}


def _only_date(dated: _Dated, value: int) -> int:
    table = dated.table
    found = [index for index in dated.dates if index != value]
    if not found:
        raise InputError(f'{table.sheet.name}: "{table.headings[value]}" holds the dates. Change {option("column")}.')
    fullest = max(len(table.values(index)) for index in found)
    preferences: list[Callable[[int], bool]] = [
        lambda index: not _set_apart(table, index, value),
        lambda index: len(table.values(index)) > fullest * 0.9,
        lambda index: len(set(table.values(index))) > 1,
        lambda index: not words.END.search(table.headings[index]),
        lambda index: words.period_of(table.headings[index]) not in ("week", "month"),
        lambda index: words.is_date_word(table.headings[index]),
    ]
    for is_preferred in preferences:
        found = list(filter(is_preferred, found)) or found
    if any(table.values(index) != table.values(found[0]) for index in found):
        raise _several(table.sheet.name, "dates", "date_column", [table.headings[index] for index in found])
    return found[0]


def _set_apart(table: ExportTable, one: int, other: int) -> bool:
    """Whether an empty column stands between two, as it does between tables that share a sheet."""
    unnamed = [index for index, heading in enumerate(table.header[1]) if not heading]
    return any(min(one, other) < index < max(one, other) and not table.values(index) for index in unnamed)


def _only_metric(file: str, dated: Sequence[_Dated], names: Sequence[str]) -> str:
    headings = _numeric_headings(dated)
    if not headings:
        raise InputError(f"{file} has no column of numbers beside its dates. Name one with {option('column')}.")
    matching = [heading for heading in headings if words.plain(heading) in map(words.plain, names)] or headings
    if len(matching) > 1:
        raise _several(file, "numbers", "column", matching)
    return matching[0]


def _currency_of(table: ExportTable, value: int) -> int | None:
    """The column that says which currency a column of money is in."""
    heading = table.headings[value]
    has_cents = any(re.search(r"[.,]\d\d$", cell) for cell in table.values(value))
    if words.CURRENCY_CODE.search(heading) or not (has_cents or words.MONEY.search(heading)):
        return None

    def remoteness(index: int) -> tuple[bool, float]:
        # "Converted Currency" goes with "Converted Amount". Otherwise a currency follows its amount.
        qualifier = words.plain(words.CURRENCY.sub("", table.headings[index]))
        return not (qualifier and qualifier in words.plain(heading)), abs(index - value - 0.25)

    currencies = [
        index
        for index, name in enumerate(table.headings)
        if _mostly(is_currency, table.values(index))
        or (words.CURRENCY.search(name) and _mostly(str.isalpha, table.values(index)))
    ]
    return min(currencies, key=remoteness, default=None)


def _mostly(test: Callable[[str], object], cells: Sequence[str]) -> bool:
    return bool(cells) and sum(bool(test(cell)) for cell in cells) * 2 >= len(cells)


def _headings(dated: _Dated) -> list[str]:
    return [words.plain(dated.table.headings[index]) for index in dated.dates]


def _numeric_headings(dated: Sequence[_Dated]) -> list[str]:
    found = (table.headings[index] for table, dates in dated for index in numeric_columns(table) if index not in dates)
    return list(dict.fromkeys(found))


def _no_column(file: str, name: str, remedy: OptionName, known: Sequence[str], where: str = "") -> InputError:
    return InputError(f'{file} has no column "{name}"{where}. {suggest(name, known)} Set it with {option(remedy)}.')


def _several(file: str, what: str, remedy: OptionName, headings: Sequence[str]) -> InputError:
    listed = clip(", ".join(f'"{heading}"' for heading in headings), 600)
    return InputError(f"{file} has several columns of {what}: {listed}. Choose one with {option(remedy)}.")
