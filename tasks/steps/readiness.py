"""Whether a step's needs are fresh enough for it to run. This is what keeps last week's draft from being sent."""

from collections.abc import Mapping

from prefect_pulse.ledger import runs, workflows
from prefect_pulse.ledger.tables import StepRun
from prefect_pulse.policy.runs import RunVerdict, Status
from prefect_pulse.tasks.steps.setting import Setting
from prefect_pulse.workflow.folder import Workflow
from prefect_pulse.workflow.paths import files_at
from prefect_pulse.workflow.plan import Step

_ENDS_A_RUN: tuple[Status, ...] = ("failed", "lost")


def held_back(step: Step, setting: Setting, so_far: Mapping[str, StepRun]) -> RunVerdict | None:
    """Why the step must not start, if it must not. `so_far` holds the earlier steps of this run."""
    workflow = setting.workflow
    for need in step.needs:
        producers = [producer.id for producer in workflow.writers_of(need) if producer.id != step.id]
        in_this_run = [so_far[producer] for producer in producers if producer in so_far]
        last = _newest(in_this_run) or _earlier(producers, need, step, setting)
        if last and last.status != "ok":
            status: Status = "quiet" if last.status == "quiet" else "skipped"
            undone = "did not deliver" if last.step in producers else "kept from being renewed"
            return RunVerdict(status, f'did not run: it needs {need}, which step "{last.step}" {undone}')
        if not workflow.producers_of(need) and need in workflows.registration(workflow.id).renamed:
            return RunVerdict("skipped", f"did not run: it needs {need}, which no step writes any more")
        if not (setting.folder / need).exists() and need not in step.outputs:
            return RunVerdict("failed", f"needs {need}, which does not exist")
    return None


def _earlier(producers: list[str], need: str, step: Step, setting: Setting) -> StepRun | None:
    """The run, in an earlier route, that says how things stand with a need."""
    workflow = setting.workflow
    last = _newest([run for producer in producers for run in runs.latest(workflow.id, producer)])
    if last is None or _is_written_after(last, need, setting):
        return None
    delivered = _newest(runs.latest(workflow.id, last.step, status="ok"))
    used = _newest(runs.latest(workflow.id, step.id, status="ok"))
    is_unused = delivered is not None and (used is None or used.id < delivered.id)
    if last.status == "quiet" and delivered and is_unused and not _is_written_after(delivered, need, setting):
        return delivered  # quiet of late, but the step has not yet had what came before
    if last.status == "ok" and not is_unused:
        return _setback_since(last, workflow) or last
    return last


def _setback_since(delivery: StepRun, workflow: Workflow) -> StepRun | None:
    """A route that ends early never reaches the producer, whose last run then still looks good."""
    plan = workflow.plan
    routes = plan.routes.values() or [[step.id for step in plan.steps]]
    before = {name for route in routes if delivery.step in route for name in route[: route.index(delivery.step)]}
    setbacks = [run for name in before for status in _ENDS_A_RUN for run in runs.latest(workflow.id, name, 1, status)]
    return _newest([run for run in setbacks if run.id > delivery.id])


def _is_written_after(run: StepRun, need: str, setting: Setting) -> bool:
    assert run.ended_at
    return any(file.stat().st_mtime > run.ended_at.timestamp() for file in files_at(setting.folder / need))


def _newest(found: list[StepRun]) -> StepRun | None:
    return max(found, key=lambda run: run.id, default=None)
