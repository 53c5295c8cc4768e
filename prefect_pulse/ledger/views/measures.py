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


def check(workflow: Workflow, metric: Metric) -> GoalCheck:
    found = values(workflow, metric)
    # A built-in value already sums up the runs before it, so it needs no trend.
    return check_goal(metric, daily(found[-1:] if metric.is_built_in else found, metric.kind), workflow.today())
