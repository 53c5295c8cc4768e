"""Noticing that a workflow's state has changed, with no model."""

from prefect_pulse.ledger import events, issues, marks, outbox, runs, timer
from prefect_pulse.ledger.database import writing
from prefect_pulse.ledger.tables import Run, StepRun
from prefect_pulse.ledger.views import measures
from prefect_pulse.policy.runs import BAD, GOOD
from prefect_pulse.workflow.folder import Workflow

FAILING = "failing/"


def announce_run(run: Run) -> None:
    """The owner hears when a step starts to go wrong, and when it runs well again."""
    with writing():
        failing = {alarm.key for alarm in outbox.alarms(run.workflow_id)}
        for step in runs.steps_of(run):
            if step.status in BAD:
                outbox.raise_alarm(run.workflow_id, FAILING + step.step, _title(step))
            elif step.status in GOOD and FAILING + step.step in failing:
                outbox.clear_alarm(run.workflow_id, FAILING + step.step)
                outbox.post(run.workflow_id, f"recovered/{step.step}", f'Step "{step.step}" runs well again.')


def announce_steps(workflow: Workflow) -> None:
    """After Technical: the same alarms, for what no run announced, and none for what a retry has mended."""
    named = {issue.step for issue in issues.open_issues(workflow.id)}
    standing = {alarm.key for alarm in outbox.alarms(workflow.id)}  # A step may have failed while Technical ran.
    steps = [step.id for step in workflow.plan.steps if step.id in named or FAILING + step.id in standing]
    last = [run for step in steps for run in runs.latest(workflow.id, step) if run.status in BAD]
    outbox.set_alarms(workflow.id, FAILING, {FAILING + run.step: _title(run) for run in last})


def _title(step: StepRun) -> str:
    return f'Step "{step.step}" {step.reason}'


def notice_goal(workflow: Workflow, in_pass: bool = False) -> None:
    """When the goal check changes state between passes, that is a fast request."""
    metric = workflow.config.primary_metric
    if metric is None:
        return
    check = measures.check(workflow, metric)
    with writing():
        before = marks.get(workflow.id, "goal")
        if marks.advance(workflow.id, "goal", check.state) and before:
            events.add(workflow.id, "pulse.goal.changed", metric=metric.id, state=check.state, before=before)
            if not in_pass and not metric.is_built_in:  # Runs that go wrong are a matter for fix runs.
                timer.request_early(workflow.id, f"the goal check is now {check.state.replace('_', ' ')}")
