"""What a decision is bound to. If any of it changes before the answer is applied, the owner is asked again."""

import json
from hashlib import file_digest

from prefect_pulse.policy.actions import Action, MarkReviewed, Question, RunSteps, SetRule
from prefect_pulse.tasks.inspection import fingerprint, inspect
from prefect_pulse.tasks.secrets import Secrets
from prefect_pulse.workflow.folder import Workflow, digest
from prefect_pulse.workflow.paths import files_at


def binding(question: Question, workflow: Workflow) -> str:
    """Raises InputError when what the question is about no longer exists."""
    return digest(json.dumps([_facts(option.action, workflow) for option in question.options if option.action]))


def shown(question: Question, workflow: Workflow) -> list[str]:
    """What a yes would run, as it stands now."""
    lines = []
    for action in (option.action for option in question.options if isinstance(option.action, RunSteps)):
        for step in map(workflow.plan.step, action.steps):
            lines.append(f"{step.id} runs: {step.run or step.prompt or step.deployment}")
            lines += [f"It reads: {', '.join(step.needs)}"] * bool(step.needs)
        lines += [f"Parameters: {json.dumps(action.params, ensure_ascii=False)}"] * bool(action.params)
    return list(map(Secrets(workflow).redact, lines))


def _facts(action: Action, workflow: Workflow) -> object:
    match action:
        case RunSteps():
            steps = [workflow.plan.step(name) for name in action.steps]
            inputs = {}
            for file in (file for step in steps for need in step.needs for file in files_at(workflow.folder / need)):
                with file.open("rb") as content:
                    inputs[str(file.relative_to(workflow.folder))] = file_digest(content, "sha256").hexdigest()
            powers = [(workflow.effects_of(step), workflow.secrets_of(step)) for step in steps]
            return [[fingerprint(workflow, step) for step in steps], powers, inputs, action.params]
        case MarkReviewed():
            return inspect(workflow).marks[workflow.plan.step(action.step).id]
        case SetRule():
            return [action.rule, workflow.rule(action.rule).kind]
        case _:
            return action.model_dump()
