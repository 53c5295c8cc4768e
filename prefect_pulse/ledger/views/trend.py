"""A metric's recent values, and the work that was meant to move it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from prefect_pulse.ledger import observations, work_items
from prefect_pulse.ledger.tables import WorkItem
from prefect_pulse.ledger.views import measures
from prefect_pulse.metrics.series import daily
from prefect_pulse.workflow.folder import Workflow
from prefect_pulse.workflow.metric import Metric

DAYS = 90
FEWEST_VALUES = 12
"""A metric that is measured seldom, or not lately, is shown further back."""


@dataclass(frozen=True)
class Trend:
    metric: Metric
    today: date
    values: dict[date, float]
    work: Sequence[WorkItem]
    """Oldest first."""


def trend(workflow: Workflow, metric: Metric) -> Trend:
    today = workflow.today()
    first = today - timedelta(DAYS - 1)
    values = daily(observations.history(workflow.id, metric.id, first, today), metric.kind)
    if len(values) < FEWEST_VALUES:
        every = daily(measures.values(workflow, metric), metric.kind)
        first = min([first, *list(every)[-FEWEST_VALUES:]])
        values = {day: value for day, value in every.items() if day >= first}
    work = [item for item in work_items.done_since(workflow.id, first) if item.metric == metric.id]
    return Trend(metric, today, values, sorted(work, key=lambda item: (item.since, item.id)))
