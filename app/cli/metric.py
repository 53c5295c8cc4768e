from datetime import date
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import App, Parameter

from prefect_pulse.app.cli.arguments import Dir, Json, pairs
from prefect_pulse.app.cli.terminal import heading, show, show_json
from prefect_pulse.app.editing import editing
from prefect_pulse.errors import InputError
from prefect_pulse.ledger import observations, workflows
from prefect_pulse.ledger.views import measures
from prefect_pulse.metrics.exports.numbers import parse_number
from prefect_pulse.metrics.observation import Observation
from prefect_pulse.metrics.series import daily
from prefect_pulse.wording import count
from prefect_pulse.workflow.folder import Workflow
from prefect_pulse.workflow.metric import DateOrder, FileSource, Kind, Metric, Reading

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
    decimal: Literal[".", ","] | None = None,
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
        decimal: The decimal mark, for a number such as 1.234.
        label: A column that labels each value, such as topic. Can be repeated.
        kind: Adds the metric to workflow.json, if it is new. By default a new one is a flow.
    """
    from prefect_pulse.metrics.exports.reading import read_export

    workflow = workflows.open_workflow(reference)
    known = _known(workflow, metric_id, kind)
    given = {
        "column": column,
        "date_column": date_column,
        "date_order": date_order,
        "decimal": decimal,
        "labels": label,
    }
    usual = known.source.model_dump(exclude={"file"}) if known and isinstance(known.source, FileSource) else {}
    reading = Reading.model_validate(usual | {name: value for name, value in given.items() if value})
    kind = known.kind if known else kind or "flow"
    export = read_export(file, reading, kind, (metric_id, known.title if known else metric_id))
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
        day: YYYY-MM-DD. By default, today.
        label: NAME=VALUE, such as topic=python. Can be repeated.
    """
    workflow = workflows.open_workflow(reference)
    try:
        on = date.fromisoformat(day) if day else workflow.today()
    except ValueError:
        raise InputError(f'--date takes YYYY-MM-DD, not "{day}".') from None
    if on > workflow.today():
        raise InputError(f"--date {on} has not come yet.")
    observation = Observation(on, parse_number(value), tuple(sorted(pairs(label, "--label").items())))
    observations.record(workflow.id, workflow.config.metric(metric_id), observation)
    show(f"{metric_id} on {on}: {observation.value:.10g}")


@metric.command(name="show")
def show_values(reference: Dir, metric_id: MetricId, /, *, json: Json = False) -> None:
    """Show the goal check and the latest values. With --json, every value."""
    workflow = workflows.open_workflow(reference)
    chosen = workflow.config.metric(metric_id)
    values, check = daily(measures.values(workflow, chosen, whole=json), chosen.kind), measures.check(workflow, chosen)
    if json:
        found = [{"date": day, "value": value} for day, value in values.items()]
        show_json({"metric": chosen.id, "state": check.state, "reason": check.reason, "observations": found})
        return
    heading(f"{chosen.title}: {check.state.replace('_', ' ')}")
    show(check.reason)
    for day, value in list(values.items())[-DAYS_SHOWN:]:
        show(f"{day} {day:%a} {value:>14,.10g}", "  ")


def _known(workflow: Workflow, metric_id: str, kind: Kind | None) -> Metric | None:
    """None for a new metric. An id that is nearly one of the owner's is taken for a typo, unless a kind is given."""
    ids = [known.id.lower() for known in workflow.config.metrics]
    is_there = any(known.id == metric_id for known in workflow.config.metrics)
    if not is_there and (kind or not get_close_matches(metric_id.lower(), ids, cutoff=0.8)):
        return None
    try:
        known = workflow.config.metric(metric_id)
    except InputError as error:
        raise InputError(f"{error} To add a new one, give its --kind.") from None
    if kind not in (None, known.kind):
        raise InputError(f'"{metric_id}" is a {known.kind}. To change that, use pulse goals --metric --kind.')
    return known
