"""Whether a step's needs are fresh enough for it to run. This is what keeps last week's draft from being sent."""

from collections.abc import Mapping

from prefect_pulse.ledger import runs, workflows
from prefect_pulse.ledger.tables import StepRun
from prefect_pulse.policy.runs import Status, Verdict
from prefect_pulse.tasks.steps.setting import Setting
from prefect_pulse.workflow.paths import files_at
from prefect_pulse.workflow.plan import Step


def held_back(step: Step, setting: Setting, so_far: Mapping[str, StepRun]) -> Verdict | None:
    """Why the step must not start, if it must not. `so_far` holds the earlier steps of this run."""
    workflow = setting.workflow
    for need in step.needs:
        producers = [producer.id for producer in workflow.producers_of(need) if producer.id != step.id]
        in_this_run = [so_far[producer] for producer in producers if producer in so_far]
        last = max(in_this_run, key=lambda run: run.id, default=None) or _earlier(producers, need, step, setting)
        if last and last.status != "ok":
            status: Status = "quiet" if last.status == "quiet" else "skipped"
            return Verdict(status, f'did not run: it needs {need}, which step "{last.step}" did not deliver')
        if not workflow.producers_of(need) and need in workflows.registration(workflow.id).renamed:
            return Verdict("skipped", f"did not run: it needs {need}, which no step writes any more")
        if not (setting.folder / need).exists() and need not in step.outputs:
            return Verdict("failed", f"needs {need}, which does not exist")
    return None


def _earlier(producers: list[str], need: str, step: Step, setting: Setting) -> StepRun | None:
    """The producer's last run in an earlier route, if that still says how things stand."""
    workflow_id = setting.workflow.id
    found = [run for producer in producers for run in runs.latest(workflow_id, producer)]
    last = max(found, key=lambda run: run.id, default=None)
    if last is None or last.ended_at is None:
        return None
    if any(file.stat().st_mtime > last.ended_at.timestamp() for file in files_at(setting.folder / need)):
        return None  # written since, by other means
    if last.status == "quiet":
        used = runs.latest(workflow_id, step.id, status="ok")
        if not used or used[0].started_at < runs.productive_at(workflow_id, last.step):
            return None  # quiet of late, but the step has not yet had what came before
    return last
