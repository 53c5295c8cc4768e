"""The one permission check."""

from pathlib import PurePosixPath

from prefect_pulse.errors import Refused
from prefect_pulse.policy.actions import Action, CloseIssue, MarkReviewed, RewireNeed, RunSteps, SetRule, WriteWork
from prefect_pulse.wording import suggest
from prefect_pulse.workflow.folder import WORK, Workflow
from prefect_pulse.workflow.metric import FileSource
from prefect_pulse.workflow.paths import confine
from prefect_pulse.workflow.plan import Parameters, Step
from prefect_pulse.workflow.scripts import entry_files

MAX_PREPARED_BYTES = 1_000_000


def why_ask(action: Action, workflow: Workflow, drift_due: bool) -> str | None:
    """Why the action needs the owner's yes, or None when Pulse may go ahead. What no yes can allow is refused."""
    match action:
        case WriteWork():
            _check_prepared_file(action, workflow)
            return None
        case RewireNeed():
            return None  # It follows the owner's own rename, changes no code, and can be undone.
        case RunSteps():
            steps = [workflow.plan.step(name) for name in action.steps]
            check_parameters(steps, action.params)
            return next(filter(None, (why_ask_to_run(step, workflow, drift_due) for step in steps)), None)
        case SetRule() | MarkReviewed() | CloseIssue():
            return "only you can decide this"


def why_ask_to_run(step: Step, workflow: Workflow, drift_due: bool) -> str | None:
    automatic = workflow.config.pulse.autonomy.automatic
    effects = workflow.effects_of(step)
    if effects is None:
        return f'step "{step.id}" does not declare its effects'
    if effects == "spend":
        return f'step "{step.id}" spends money'
    if effects == "outward" and "outward" not in automatic:
        return f'step "{step.id}" changes something outside the folder'
    if "run" not in automatic:
        return "Pulse is set to ask before it runs a step"
    if drift_due:
        return "the plan has steps that Plan Drift has not cleared"
    return None


def check_parameters(steps: list[Step], given: Parameters) -> None:
    """A run can change the value of a parameter that a step declares, and nothing else."""
    declared = {name for step in steps for name in step.params}
    for step in steps:
        step.params_with(given)
    for name in given:
        if name not in declared:
            raise Refused(f'No step of this run has a parameter "{name}". {suggest(name, sorted(declared))}')


def _check_prepared_file(action: WriteWork, workflow: Workflow) -> None:
    target = confine(workflow.folder, action.path)
    if workflow.folder / WORK not in target.parents or target != workflow.folder / action.path:
        raise Refused(f"{action.path}: prepared work goes in a file under {WORK}/, and never through a link.")
    if any(part.startswith(".") for part in PurePosixPath(action.path).parts):
        raise Refused(f"{action.path}: a name that starts with a dot would be private. Choose another.")
    if len(action.content.encode(errors="replace")) > MAX_PREPARED_BYTES:
        raise Refused(f"{action.path}: a prepared file holds at most 1 MB. Split it.")
    # Otherwise a write would be a way to change what a step sends, or what a metric says.
    used = [name for step in workflow.plan.steps for name in step.needs + entry_files(step, workflow.folder)]
    used += [metric.source.file for metric in workflow.config.metrics if isinstance(metric.source, FileSource)]
    if any(target.is_relative_to((workflow.folder / name).resolve()) for name in used):
        raise Refused(f"{action.path} is an input of the workflow itself. Write to another path.")
