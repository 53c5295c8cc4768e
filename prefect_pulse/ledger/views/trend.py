"""A metric's recent values, and the work that was meant to move it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from prefect_pulse.ledger import work_items
from prefect_pulse.ledger.tables import WorkItem
from prefect_pulse.ledger.views import measures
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
    latest = measures.by_day(workflow, metric, DAYS)
    first = min([today - timedelta(DAYS - 1), *list(latest)[-FEWEST_VALUES:]])
    values = {day: value for day, value in latest.items() if day >= first}
    work = [item for item in work_items.done_since(workflow.id, first) if item.metric == metric.id]
    return Trend(metric, today, values, sorted(work, key=lambda item: (item.since, item.id)))
