import sys
from pathlib import Path

from prefect_pulse.app.cli.arguments import DecimalMark, Json, typed_date
from prefect_pulse.app.cli.terminal import heading, show, show_json
from prefect_pulse.metrics.series import daily
from prefect_pulse.workflow.metric import DateOrder, Direction, ExportOptions, Kind


def effect(
    file: Path,
    /,
    *,
    since: str,
    days: int = 14,
    kind: Kind = "flow",
    direction: Direction = "increase",
    column: str | None = None,
    date_column: str | None = None,
    date_order: DateOrder | None = None,
    decimal: DecimalMark = None,
    json: Json = False,
) -> None:
    """It needs no workflow, and 28 days of values before the date. A pipe gets JSON.

    Args:
        file: A CSV or xlsx file.
        since: The first day of the change, such as 2027-01-31 or 31 Jan 2027.
        days: How many days to judge, from that day on.
        kind: A flow is so many a day, a level is a running total, and a rate is a ratio or an average.
        direction: Which way is better.
        column: The column of values.
        date_column: The column of dates.
        date_order: How to read a date such as 01/02/2027.
        decimal: The decimal mark, "." or ",", for a number such as 1.234.
    """
    from prefect_pulse.metrics.effect import judge_effect
    from prefect_pulse.metrics.exports.reading import read_export

    start = typed_date(since)
    reading = ExportOptions(column=column, date_column=date_column, date_order=date_order, decimal=decimal)
    export = read_export(file, reading, kind)
    found = judge_effect(daily(export.observations, kind), start, days, kind, direction)
    if json or not sys.stdout.isatty():
        show_json(found)
        return
    heading(f"{export.column} since {start}: {found.verdict.replace('_', ' ')}")
    show(found.reason)
    show("This is evidence, not proof of cause: whatever else changed on those days counts too.")
