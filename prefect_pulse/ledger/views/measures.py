"""A metric's values, whatever their source, and its goal check."""

from datetime import date

from prefect_pulse import clock
from prefect_pulse.ledger import observations, runs
from prefect_pulse.metrics.built_in import built_in
from prefect_pulse.metrics.goal_check import TREND_DAYS, GoalCheck, check_goal
from prefect_pulse.metrics.observation import Observation
from prefect_pulse.metrics.series import daily
from prefect_pulse.workflow.folder import Workflow
from prefect_pulse.workflow.metric import BuiltInSource, Metric

RUNS_READ = 500


def values(workflow: Workflow, metric: Metric, whole: bool = False) -> list[Observation]:
    if isinstance(metric.source, BuiltInSource):
        return built_in(metric.source, runs.endings(workflow.id, RUNS_READ), clock.now().astimezone(workflow.zone))
    if whole:
        return observations.history(workflow.id, metric.id)
    return observations.recent(workflow.id, metric.id, workflow.today())


def by_day(workflow: Workflow, metric: Metric, most: int = observations.RECENT_DAYS) -> dict[date, float]:
    """The latest days that have values, however old they are."""
    if metric.is_built_in:
        return dict(list(daily(values(workflow, metric), metric.kind).items())[-most:])
    return observations.latest_days(workflow.id, metric, workflow.today(), most)


def smallest_lift(workflow: Workflow, metric: Metric, days: int) -> float | None:
    """The least that work starting today would have to move the metric by, for that to show in so many days."""
    return _smallest_lifts(workflow, metric, days)[days]


def lifts(workflow: Workflow, metric: Metric) -> str:
    every = _smallest_lifts(workflow, metric, 7, 14, 28)
    found = [f"{lift:.0%} in {days} days" for days, lift in every.items() if lift]
    return f"The smallest lift that could show: {', '.join(found)}." if found else "Too little history to show a lift."


def check(workflow: Workflow, metric: Metric) -> GoalCheck:
    # A built-in value already sums up the runs before it, so it needs no trend.
    return check_goal(metric, by_day(workflow, metric, 1 if metric.is_built_in else TREND_DAYS), workflow.today())


def _smallest_lifts(workflow: Workflow, metric: Metric, *windows: int) -> dict[int, float | None]:
    from prefect_pulse.metrics import effect

    known, today = by_day(workflow, metric), workflow.today()
    return {days: effect.smallest_lift(known, today, days, metric.kind, metric.direction) for days in windows}
