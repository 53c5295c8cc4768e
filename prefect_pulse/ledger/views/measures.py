"""A metric's values, whatever their source, and its goal check."""

from prefect_pulse import clock
from prefect_pulse.ledger import observations, runs
from prefect_pulse.metrics.built_in import built_in
from prefect_pulse.metrics.goal_check import GoalCheck, check_goal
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


def smallest_lift(workflow: Workflow, metric: Metric, days: int) -> float | None:
    """The least that work starting today would have to move the metric by, for that to show in so many days."""
    from prefect_pulse.metrics import effect

    today = workflow.today()
    return effect.smallest_lift(
        daily(values(workflow, metric), metric.kind), today, days, metric.kind, metric.direction
    )


def lifts(workflow: Workflow, metric: Metric) -> str:
    found = [f"{lift:.0%} in {days} days" for days in (7, 14, 28) if (lift := smallest_lift(workflow, metric, days))]
    return f"The smallest lift that could show: {', '.join(found)}." if found else "Too little history to show a lift."


def check(workflow: Workflow, metric: Metric) -> GoalCheck:
    found = values(workflow, metric)
    # A built-in value already sums up the runs before it, so it needs no trend.
    return check_goal(metric, daily(found[-1:] if metric.is_built_in else found, metric.kind), workflow.today())
