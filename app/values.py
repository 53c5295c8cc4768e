"""A metric's values, as the command line and the API read and add them."""

from collections.abc import Mapping
from datetime import date

from pydantic import BaseModel

from prefect_pulse.app.redacting import redactor
from prefect_pulse.errors import InputError
from prefect_pulse.ledger import observations
from prefect_pulse.ledger.views import measures
from prefect_pulse.metrics.goal_check import GoalState
from prefect_pulse.metrics.observation import Observation
from prefect_pulse.metrics.series import daily
from prefect_pulse.workflow.folder import Workflow
from prefect_pulse.workflow.metric import Metric


class DayValue(BaseModel):
    date: date
    value: float


class MetricValues(BaseModel):
    metric: str
    state: GoalState
    reason: str
    observations: list[DayValue]


def read(workflow: Workflow, metric: Metric, whole: bool, most: int = observations.RECENT_DAYS) -> MetricValues:
    check = measures.check(workflow, metric)
    days = (
        daily(measures.values(workflow, metric, whole), metric.kind)
        if whole
        else measures.by_day(workflow, metric, most)
    )
    found = [DayValue(date=day, value=value) for day, value in days.items()]
    return MetricValues(metric=metric.id, state=check.state, reason=check.reason, observations=found)


def add(workflow: Workflow, metric: Metric, value: float, day: date | None, labels: Mapping[str, str]) -> Observation:
    """Sets the day's value for these labels. By default, the day is the workflow's today."""
    today = workflow.today()
    if day and day > today:
        raise InputError(f"The date {day} has not come yet. Today is {today}.")
    if day and day.year < 1900:
        raise InputError(f"The date {day} is before 1900. Check its year.")
    given = {name.strip(): text.strip() for name, text in labels.items() if text.strip()}
    with redactor(workflow, needed=bool(given)) as redact:
        kept = tuple(sorted((redact(name), redact(text)) for name, text in given.items()))
    observation = Observation(day or today, value, kept)
    observations.record(workflow.id, metric, observation)
    return observation
