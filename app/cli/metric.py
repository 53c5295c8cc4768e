from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from prefect_pulse.app import values
from prefect_pulse.app.cli.arguments import DecimalMark, Dir, Json, pairs, typed_date
from prefect_pulse.app.cli.terminal import heading, show, show_json
from prefect_pulse.app.editing import editing, existing_metric
from prefect_pulse.app.redacting import redactor
from prefect_pulse.errors import InputError
from prefect_pulse.ledger import observations, workflows
from prefect_pulse.ledger.views import measures
from prefect_pulse.metrics.exports.numbers import parse_number
from prefect_pulse.metrics.observation import Observation
from prefect_pulse.metrics.series import daily
from prefect_pulse.tasks.sampling import require_shareable
from prefect_pulse.wording import count, listing, one_line
from prefect_pulse.workflow.folder import Workflow
from prefect_pulse.workflow.metric import DateOrder, ExportOptions, FileSource, Kind, Metric

DAYS_SHOWN = 14

MetricId = Annotated[str, Parameter(name="METRIC", help="The metric's id.")]

metric = App(name="metric")


@metric.command(name="import")
def import_file(
    reference: Dir,
    metric_id: MetricId,
    file: Path,
    /,
    *,
    column: str | None = None,
    date_column: str | None = None,
    date_order: DateOrder | None = None,
    decimal: DecimalMark = None,
    label: list[str] | None = None,
    kind: Kind | None = None,
    json: Json = False,
) -> None:
    """Import an export. Its days replace the same days in the ledger, so importing twice changes nothing.

    Args:
        file: A CSV or xlsx file.
        column: The column of values.
        date_column: The column of dates.
        date_order: How to read a date such as 01/02/2027.
        decimal: The decimal mark, "." or ",", for a number such as 1.234.
        label: A column that labels each value, such as topic. A model can read labels. Can be repeated.
        kind: The kind of a new metric, which is added to workflow.json. By default, flow.
    """
    from prefect_pulse.metrics.exports.reading import read_export

    workflow = workflows.open_workflow(reference)
    known = existing_metric(workflow.config, metric_id, kind)
    if known and kind not in (None, known.kind):
        remedy = f"pulse goals {workflow.id} --metric {metric_id} --kind {kind}"
        raise InputError(f'"{metric_id}" is a {known.kind}. To change that: {remedy}')
    given = {
        "column": column,
        "date_column": date_column,
        "date_order": date_order,
        "decimal": decimal,
        "labels": label,
    }
    usual = known.source.model_dump(exclude={"file"}) if known and isinstance(known.source, FileSource) else {}
    reading = ExportOptions.model_validate(usual | {name: value for name, value in given.items() if value})
    kind = known.kind if known else kind or "flow"
    if reading.labels:
        require_shareable(workflow, file)
    with redactor(workflow, needed=bool(reading.labels)) as redact:
        export = read_export(file, reading, kind, (metric_id, known.title if known else metric_id), redact)
    if known is None:
        with editing(workflow, f"Added the metric {metric_id}") as draft:
            draft.set_metric(metric_id, {"name": export.column, "kind": kind})
    chosen = known or draft.config.metric(metric_id)
    changed = observations.replace_days(workflow.id, chosen, export.observations)

    days = list(daily(export.observations, kind))
    if json:
        show_json({"column": export.column, "days": len(days), "first": days[0], "last": days[-1], "changed": changed})
        return
    if known is None:
        show(f'Added "{metric_id}" to workflow.json: {chosen.role}, a {kind} to increase. Change it with pulse goals.')
    show(f'Read "{export.column}" by "{export.date_column}": {count(len(days), "day")}, {days[0]} to {days[-1]}.')
    show(f"New or changed: {count(changed, 'day')}." if changed else "Nothing changed.")
    for note in _notes_on(export.observations, workflow.today()):
        show(note)


@metric.command
def add(
    reference: Dir,
    metric_id: MetricId,
    value: Annotated[str, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    day: Annotated[str | None, Parameter(name="--date")] = None,
    label: list[str] | None = None,
) -> None:
    """Set a day's value.

    Args:
        value: A number.
        day: Such as 2027-01-31 or 31 Jan 2027. By default, today.
        label: NAME=VALUE, such as topic=python. A model can read labels. Can be repeated.
    """
    workflow = workflows.open_workflow(reference)
    chosen, given = workflow.config.metric(metric_id), pairs(label, "--label")
    on, number, labels = values.add(workflow, chosen, parse_number(value), typed_date(day) if day else None, given)
    show(f"{metric_id} on {on}{''.join(f', {name}={text}' for name, text in labels)}: {number:.15g}")
    if (whole := daily(observations.history(workflow.id, metric_id, on, on), chosen.kind)[on]) != number:
        show(f"With its other values, that day stands at {whole:.15g}.")


@metric.command(name="show")
def show_values(reference: Dir, metric_id: MetricId, /, *, json: Json = False) -> None:
    """Show the goal check and the latest values. With --json, every value."""
    workflow = workflows.open_workflow(reference)
    chosen = workflow.config.metric(metric_id)
    found = values.read(workflow, chosen, whole=json)
    if json:
        show_json(found)
        return
    heading(f"{chosen.title}: {found.state.replace('_', ' ')}")
    show(found.reason)
    show(measures.lifts(workflow, chosen))
    for it in found.observations[-DAYS_SHOWN:]:
        show(f"{it.date} {it.date:%a} {it.value:>14,.10g}", "  ")
    if not found.observations:
        show(how_to_fill(workflow, chosen))


def how_to_fill(workflow: Workflow, chosen: Metric) -> str:
    if chosen.is_built_in:
        return f"Its values come from runs: pulse run {workflow.id}"
    if chosen.source:
        return f"Its source is read at the next pass: pulse now {workflow.id}"
    return f"Give it values: pulse metric import {workflow.id} {chosen.id} FILE"


def _notes_on(imported: list[Observation], today: date) -> Iterator[str]:
    labels = {label for observation in imported for label in observation.labels}
    for column in sorted({name for name, _ in labels}):
        texts = sorted(one_line(text, 40) for name, text in labels if name == column)
        yield f'Kept as labels, which a model can read, from "{column}": {listing(texts)}.'
    if ahead := {observation.day for observation in imported if observation.day > today}:
        yield f"After today, and so not counted yet: {count(len(ahead), 'day')}, from {min(ahead)}."
