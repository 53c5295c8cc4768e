"""What a decision shows, and is bound to. If any of it changes before the answer is applied, it is asked again."""

import json
from collections.abc import Callable, Iterator
from difflib import unified_diff
from hashlib import file_digest
from pathlib import Path

from prefect_pulse.errors import InputError
from prefect_pulse.policy.actions import (
    Action,
    CallTool,
    EditFile,
    MarkReviewed,
    Question,
    RunSteps,
    SetRule,
    StartTest,
    WritePatch,
)
from prefect_pulse.policy.changes import assess
from prefect_pulse.tasks.inspection import fingerprint, inspect
from prefect_pulse.tasks.secrets import Secrets
from prefect_pulse.wording import encodable, printable
from prefect_pulse.workflow.codebase import Codebase
from prefect_pulse.workflow.folder import Workflow, digest
from prefect_pulse.workflow.paths import files_at
from prefect_pulse.workflow.privacy import Privacy
from prefect_pulse.workflow.scripts import source_of

SHOWN_CHARACTERS = 3000
SHOWN_FILES = 3


def as_it_stands(question: Question, workflow: Workflow) -> tuple[Question, str]:
    """The question with its payload written out, and its binding. Raises InputError if its subject has gone."""
    actions, redact = [option.action for option in question.options if option.action], Secrets(workflow).redact
    lines = [redact(line) for action in actions for line in _shown(action, workflow, redact)]
    drafts = [draft[1] for action in actions if isinstance(action, RunSteps) and (draft := draft_of(action, workflow))]
    words = {"title": redact(question.title), "body": redact(question.body)}
    question = question.model_copy(update={**words, "shown": lines, "draft": next(iter(drafts), None)})
    return question, digest(json.dumps([question.bound_to, [_facts(action, workflow) for action in actions]]))


def still_holds(question: Question, binding: str, workflow: Workflow) -> bool:
    try:
        return as_it_stands(question, workflow)[1] == binding
    except InputError:
        return False


def draft_of(action: RunSteps, workflow: Workflow) -> tuple[str, str] | None:
    """The need that an owner can edit before approving, and the file that now holds its text."""
    inputs = _inputs(action, workflow)
    editable = list(action.inputs.items()) or list(inputs.items())
    if action.purpose != "extra" or len(editable) != 1 or not _is_showable(workflow.folder / editable[0][1], workflow):
        return None
    return editable[0]


def _inputs(action: RunSteps, workflow: Workflow) -> dict[str, str]:
    needs = (need for name in action.steps for need in workflow.plan.step(name).needs)
    return {need: action.inputs.get(need, need) for need in needs}


def _is_showable(path: Path, workflow: Workflow) -> bool:
    inside = path.is_file() and path.resolve().is_relative_to(workflow.folder)
    return inside and not any(map(Privacy(workflow).is_private, (path, path.resolve()))) and "\0" not in source_of(path)


def _shown(action: Action, workflow: Workflow, redact: Callable[[str], str]) -> Iterator[str]:
    match action:
        case RunSteps():
            yield from _run_shown(action, workflow, redact)
        case CallTool():
            yield f"{action.server}: {action.tool} {json.dumps(action.arguments, ensure_ascii=False)}"
        case EditFile():
            change = assess(action, workflow)
            yield from unified_diff(
                change.before.splitlines(), change.after.splitlines(), action.path, action.path, lineterm="", n=2
            )
        case WritePatch():
            diff = action.patch.diff(Codebase(workflow, workflow.plan.step(action.step)).root)
            yield from redact(printable(encodable(diff))).splitlines()
        case StartTest():
            reads_rules = any(step.prompt for step in workflow.plan.steps_of(action.route, None))
            given = ["the new wording"] * reads_rules + [json.dumps(action.params, ensure_ascii=False)] * bool(
                action.params
            )
            which = f'run of "{action.route}"' if action.route else "run"
            yield f"During the test, each {which} uses {' and '.join(given)}."
            if not reads_rules:
                yield "No step reads the rules, so a change of wording alone will not change what the steps do."


def _run_shown(action: RunSteps, workflow: Workflow, redact: Callable[[str], str]) -> Iterator[str]:
    for step in map(workflow.plan.step, action.steps):
        yield f"{step.id} runs: {step.run or step.prompt or step.deployment}"
        if step.params:
            yield f"Parameters: {json.dumps(step.params_with(action.params), ensure_ascii=False)}"
    for number, (need, name) in enumerate(_inputs(action, workflow).items()):
        yield f"It reads {name}" + (f" in place of {need}" if name != need else "")
        if number < SHOWN_FILES and action.purpose == "extra" and _is_showable(workflow.folder / name, workflow):
            text = redact(source_of(workflow.folder / name))
            yield from (f"> {line}" for line in text[:SHOWN_CHARACTERS].splitlines())
            yield from [f"The rest is in {name}."] * (len(text) > SHOWN_CHARACTERS)


def _facts(action: Action, workflow: Workflow) -> object:
    match action:
        case RunSteps():
            steps = [workflow.plan.step(name) for name in action.steps]
            contents = {need: _digests(workflow.folder / name) for need, name in _inputs(action, workflow).items()}
            powers = [(workflow.effects_of(step), workflow.secrets_of(step)) for step in steps]
            return [[fingerprint(workflow, step) for step in steps], powers, contents, action.params]
        case CallTool():
            return [action.model_dump(), workflow.config.server(action.server).model_dump()]
        case EditFile():
            change = assess(action, workflow)
            return [change.before, change.after]
        case MarkReviewed():
            return inspect(workflow).marks[workflow.plan.step(action.step).id]
        case SetRule() | StartTest():
            return [action.model_dump(exclude={"runs"}), workflow.rule(action.rule).kind]
        case _:
            return action.model_dump()


def _digests(path: Path) -> dict[str, str]:
    found = {}
    for file in files_at(path):
        with file.open("rb") as content:
            found[str(file.relative_to(path))] = file_digest(content, "sha256").hexdigest()
    return found
