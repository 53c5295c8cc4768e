"""The values of metrics."""

import json
from collections.abc import Sequence
from datetime import date
from functools import lru_cache

from sqlalchemy import ColumnElement, bindparam, case
from sqlmodel import col, delete, func, insert, select

from prefect_pulse.errors import InputError
from prefect_pulse.ledger import news
from prefect_pulse.ledger.database import reading, writing
from prefect_pulse.ledger.tables import Value
from prefect_pulse.metrics.observation import Labels, Observation
from prefect_pulse.workflow.metric import Kind, Metric

RECENT_DAYS = 400
LARGEST = 1e100


def replace_days(workflow_id: str, metric: Metric, observations: Sequence[Observation]) -> int:
    """Makes these the only values of their days, and returns how many days changed. A second time, none do."""
    if metric.is_built_in:
        raise InputError(f'The metric "{metric.id}" is built in: Pulse takes its values from the runs.')
    if any(abs(observation.value) >= LARGEST for observation in observations):
        raise InputError(f'A value of "{metric.id}" is too large to be a measurement. Check its column or its unit.')
    with writing() as session:
        wanted = _by_day(observations)
        stored = _by_day(history(workflow_id, metric.id, min(wanted), max(wanted))) if wanted else {}
        changed = [day for day, values in wanted.items() if stored.get(day) != values]
        if replaced := [{"replaced": day} for day in changed if day in stored]:
            one_day = delete(Value).filter_by(workflow_id=workflow_id, metric=metric.id, day=bindparam("replaced"))
            session.connection().execute(one_day, replaced)
        if changed:
            row = {"workflow_id": workflow_id, "metric": metric.id}
            rows = [
                row | {"day": day, "labels": json.dumps(labels), "value": value}
                for day in changed
                for labels, value in wanted[day].items()
            ]
            session.connection().execute(insert(Value), rows)
            news.tell(workflow_id, f"values of {metric.id}", f"{metric.id} has new values, up to {max(changed)}.")
    return len(changed)


def record(workflow_id: str, metric: Metric, observation: Observation, adds: bool = False) -> None:
    """Sets one value, or adds to it, and leaves the day's other labels as they are."""
    day, value, labels = observation
    with writing():
        values = _by_day(history(workflow_id, metric.id, day, day)).get(day, {})
        values[labels] = value + (values.get(labels, 0) if adds else 0)
        replace_days(workflow_id, metric, [Observation(day, value, labels) for labels, value in values.items()])


def history(workflow_id: str, metric_id: str, first: date = date.min, last: date = date.max) -> list[Observation]:
    rows = select(col(Value.day), Value.value, Value.labels).where(
        Value.workflow_id == workflow_id, Value.metric == metric_id, col(Value.day).between(first, last)
    )
    with reading() as session:
        ordered = session.exec(rows.order_by(col(Value.day), col(Value.labels)))
        return [Observation(day, value, _labels(labels)) for day, value, labels in ordered]


def recent(workflow_id: str, metric_id: str, today: date) -> list[Observation]:
    """The latest days that have values, however old they are."""
    days = select(col(Value.day)).where(Value.workflow_id == workflow_id, Value.metric == metric_id, Value.day <= today)
    with reading() as session:
        first = session.exec(days.distinct().order_by(col(Value.day).desc()).offset(RECENT_DAYS - 1).limit(1)).first()
    return history(workflow_id, metric_id, first or date.min, today)


def latest_days(workflow_id: str, metric: Metric, today: date, most: int) -> dict[date, float]:
    """One value for each, in order. The database adds up the labels, since a day may have hundreds."""
    days = select(col(Value.day), value_of_a_day(metric.kind)).where(
        Value.workflow_id == workflow_id, Value.metric == metric.id, Value.day <= today
    )
    with reading() as session:
        return dict(sorted(session.exec(days.group_by(col(Value.day)).order_by(col(Value.day).desc()).limit(most))))


def value_of_a_day(kind: Kind) -> ColumnElement[float]:
    """The rule of `series.daily`, for rows that are grouped by day."""
    unlabelled = func.max(case((col(Value.labels) == "[]", Value.value)))
    return func.coalesce(unlabelled, func.avg(Value.value) if kind == "rate" else func.sum(Value.value))


def _by_day(observations: Sequence[Observation]) -> dict[date, dict[Labels, float]]:
    days: dict[date, dict[Labels, float]] = {}
    for day, value, labels in observations:
        days.setdefault(day, {})[labels] = value
    return days


@lru_cache(maxsize=4096)
def _labels(stored: str) -> Labels:
    return tuple((name, value) for name, value in json.loads(stored))
