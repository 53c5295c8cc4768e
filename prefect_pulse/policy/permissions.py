"""The one permission check."""

from pathlib import PurePosixPath

from prefect_pulse.errors import Refused
from prefect_pulse.policy.actions import (
    Action,
    CallTool,
    CloseIssue,
    EditFile,
    MarkDeployed,
    MarkReviewed,
    RewireNeed,
    RunSteps,
    SetRule,
    StartTest,
    TryAgain,
    WritePatch,
    WriteWork,
)
from prefect_pulse.policy.changes import assess
from prefect_pulse.policy.patchable import users_of
from prefect_pulse.wording import listing, suggest
from prefect_pulse.workflow.folder import OWNER_FILES, WORK, Workflow
from prefect_pulse.workflow.metric import FileSource
from prefect_pulse.workflow.paths import confine
from prefect_pulse.workflow.plan import Effects, Parameters, Step
from prefect_pulse.workflow.privacy import Privacy
from prefect_pulse.workflow.scripts import code_files, entry_files, is_code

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
            _check_inputs(action, steps, workflow)
            return _why_ask_to_run_any(steps, workflow, drift_due)
        case CallTool():
            return _why_ask_for(
                f'the tool "{action.tool}"', workflow.config.server(action.server).effects_of(action.tool), workflow
            )
        case EditFile():
            return _why_ask_to_edit(action, workflow, drift_due)
        case WritePatch():
            return _why_ask_to_patch(action, workflow)
        case SetRule() | StartTest() | MarkReviewed() | CloseIssue() | MarkDeployed() | TryAgain():
            return "only you can decide this"


def takes_effect_at_once(repair: WritePatch) -> bool:
    """At any stop of the slider, since it then runs in the sandbox and leaves the owner's files as they are."""
    return repair.proof == "replay" and not repair.doubts


def why_ask_to_run(step: Step, workflow: Workflow, drift_due: bool) -> str | None:
    return _why_ask_for(f'step "{step.id}"', workflow.effects_of(step), workflow) or _why_no_run(workflow, drift_due)


def _why_ask_to_run_any(steps: list[Step], workflow: Workflow, drift_due: bool) -> str | None:
    return next(filter(None, (why_ask_to_run(step, workflow, drift_due) for step in steps)), None)


def _why_ask_for(subject: str, effects: Effects | None, workflow: Workflow) -> str | None:
    if effects is None:
        return f"{subject} does not declare its effects"
    if effects == "spend":
        return f"{subject} spends money"
    if effects == "outward" and "outward" not in workflow.config.pulse.autonomy.automatic:
        return f"{subject} changes something outside the folder"
    return None


def _why_no_run(workflow: Workflow, drift_due: bool) -> str | None:
    if "run" not in workflow.config.pulse.autonomy.automatic:
        return "the slider is at Ask first"
    return "the plan has steps that Plan Drift has not cleared" if drift_due else None


def _why_ask_to_edit(action: EditFile, workflow: Workflow, drift_due: bool) -> str | None:
    """A change needs the permission of every step that it alters. It is tried by running it, so it needs Run too."""
    change = assess(action, workflow)
    if "change" not in workflow.config.pulse.autonomy.automatic:
        return "the slider does not let it change the workflow"
    return (
        change.why_only_by_yes
        or _why_no_run(workflow, drift_due)
        or _why_ask_to_run_any(change.altered, workflow, drift_due)
    )


def _why_ask_to_patch(action: WritePatch, workflow: Workflow) -> str | None:
    if action.proof is None or action.doubts:
        return listing(["it is untested"] * (action.proof is None) + action.doubts)
    if workflow.config.pulse.autonomy.stop != "full":
        return "it would run with your rights"
    users = users_of(list(action.patch.base), workflow.plan.step(action.step), workflow)
    return _why_ask_to_run_any(users, workflow, drift_due=False)


def _check_inputs(action: RunSteps, steps: list[Step], workflow: Workflow) -> None:
    needs = [need for step in steps for need in step.needs]
    code = {name for step in workflow.plan.steps for name in code_files(step, workflow.folder)}
    for need, stand_in in action.inputs.items():
        if need not in needs:
            raise Refused(f"{need} is not a need of this run. {suggest(need, needs)}")
        target = Privacy(workflow).readable(need)
        if need in code or is_code(need) or target.is_dir() or target != workflow.folder / need or need in OWNER_FILES:
            raise Refused(f"{need} is not a plain file of data, so nothing can take its place.")
        source = Privacy(workflow).readable(stand_in)
        if workflow.folder / WORK not in source.parents or not source.is_file():
            raise Refused(f"{stand_in} is not a file under {WORK}/. Write it first.")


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
