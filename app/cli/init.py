import os
import shlex
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from dotenv import dotenv_values
from pydantic import JsonValue

from prefect_pulse.app import creating
from prefect_pulse.app.cli.check import problems
from prefect_pulse.app.cli.terminal import ask, is_interactive, show
from prefect_pulse.errors import InputError
from prefect_pulse.wording import listing
from prefect_pulse.workflow.plan import Effects, Step
from prefect_pulse.workflow.scripts import entry_files
from prefect_pulse.workflow.suggestions import Suggestions, suggest_for


def init(
    folder: Annotated[Path, Parameter(name="DIR")],
    /,
    *,
    command: str,
    effects: Effects | None = None,
    secret: list[str] | None = None,
    host: list[str] | None = None,
    output: list[str] | None = None,
) -> None:
    """In a terminal, it asks for what you leave out. It adds no schedule: keep the timer that you have.

    Args:
        folder: The folder that the command runs in.
        command: A shell command.
        effects: What running it does. none touches only this folder, and is safe to repeat.
        secret: An environment variable that it needs. Can be repeated.
        host: An address that it needs. Can be repeated.
        output: A file that it writes on every run. Can be repeated.
    """
    creating.require_no_workflow(folder)
    if not command.strip():
        raise InputError("--command is empty. Give the command that you run today.")
    draft = Step(id="main", run=command)
    name = next((creating.slug(Path(script).stem) for script in entry_files(draft, folder)), "") or draft.id
    hints, env_file = suggest_for(draft, folder), folder / ".env"
    if is_interactive():
        declared = _ask(hints, effects, secret, host)
    else:
        # A script keeps the variables that it reads and that are set today. Effects are never assumed.
        available = {*os.environ, *dotenv_values(env_file)}
        secret = secret or [name for name in hints.secrets if name in available]
        declared = {"effects": effects, "secrets": [*secret], "hosts": [*(host or [])]}
    step: dict[str, JsonValue] = {"id": name, "run": command, **declared, "outputs": [*(output or [])]}
    settings: dict[str, JsonValue] = {"env_file": ".env"} if env_file.is_file() else {}
    workflow = creating.create(folder, [{field: value for field, value in step.items() if value}], settings)

    show(f'Made the workflow "{workflow.id}" in {workflow.folder}, with one step, "{name}".')
    for text in (*_left_to_declare(workflow.plan.steps[0], hints), *problems(workflow)):
        show(text, "  - ", "    ")
    place = shlex.quote(str(folder))
    show(f"Next: pulse goals {place}, pulse run {place}, pulse now {place}")


def _ask(
    hints: Suggestions, effects: Effects | None, secrets: list[str] | None, hosts: list[str] | None
) -> dict[str, JsonValue]:
    def names(question: str, suggested: list[str]) -> list[JsonValue]:
        typed = ask(f"{question} (separated by spaces; - for none)", " ".join(suggested))
        return [name for name in typed.replace(",", " ").split() if name != "-"]

    if not effects:
        show("What does running it do? none: touches only this folder, and is safe to repeat. outward: posts, sends")
        show(f"or writes elsewhere. spend: costs money. It may be {hints.effects}, since {hints.because}.")
    chosen = effects or ask("Effects", "unsure", ("none", "outward", "spend", "unsure"))
    return {
        "effects": None if chosen == "unsure" else chosen,
        "secrets": [*secrets] if secrets else names("Environment variables that it needs", hints.secrets),
        "hosts": [*hosts] if hosts else names("Hosts that it connects to", hints.hosts),
    }


def _left_to_declare(step: Step, hints: Suggestions) -> list[str]:
    said = [f"It gets {listing(step.secrets)}, and no other secret."] * bool(step.secrets)
    if step.effects is None:
        said.append(f'Set its "effects" in plan.json. They may be "{hints.effects}", since {hints.because}.')
    if unnamed := [name for name in hints.secrets if name not in step.secrets]:
        said.append(f'It reads {listing(unnamed)}. List under "secrets" in plan.json those that it should get.')
    if hints.hosts and not step.hosts:
        said.append(f'It names {listing(hints.hosts)}. List under "hosts" in plan.json those that it needs.')
    return said
