import os
import shlex
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from pydantic import JsonValue

from prefect_pulse.app import creating
from prefect_pulse.app.cli.check import problems
from prefect_pulse.app.cli.terminal import ask, is_interactive, show
from prefect_pulse.deployments.connection import connected
from prefect_pulse.errors import InputError
from prefect_pulse.tasks.secrets import is_plain, read_env_file
from prefect_pulse.wording import listing
from prefect_pulse.workflow.plan import Effects, Step
from prefect_pulse.workflow.scripts import entry_files
from prefect_pulse.workflow.suggestions import Suggestions, suggest_for


def init(
    folder: Annotated[Path, Parameter(name="DIR")],
    /,
    *,
    command: str | None = None,
    deployment: list[str] | None = None,
    cron: str | None = None,
    effects: Effects | None = None,
    secret: list[str] | None = None,
    host: list[str] | None = None,
    output: list[str] | None = None,
) -> None:
    """In a terminal, it asks for what you leave out. It adds no schedule unless you give --cron.

    Args:
        folder: The folder that the command runs in.
        command: A shell command.
        deployment: In place of a command: a Prefect deployment to watch, as FLOW/NAME or a glob. Can be repeated.
        cron: When pulse serve is to run it. Leave this out to keep the timer that you have.
        effects: What running it does. none touches only this folder, and is safe to repeat.
        secret: An environment variable that it needs. Can be repeated.
        host: An address that it needs. Can be repeated.
        output: A file that it writes on every run. Can be repeated.
    """
    creating.require_no_workflow(folder)
    if bool(command and command.strip()) == bool(deployment):
        raise InputError("Give the --command that you run today, or else a --deployment.")
    settings: dict[str, JsonValue] = {"schedules": [{"id": "regular", "cron": cron}]} if cron else {}
    if command and not deployment:
        _around_command(folder, command, settings, effects, secret, host, output)
    elif secret or output or host:
        raise InputError("--secret, --host and --output go with --command. A deployment runs where it always has.")
    else:
        _around_deployments(folder, deployment or [], settings, effects)
    place = shlex.quote(str(folder))
    then = f"pulse now {place}, pulse serve" if deployment else f"pulse run {place}, pulse now {place}"
    show(f"Next: pulse goals {place}, {then}")


def _around_deployments(
    folder: Path, patterns: list[str], settings: dict[str, JsonValue], effects: Effects | None
) -> None:
    with connected():
        from prefect_pulse.tasks.adopting import find_deployments

        found = find_deployments(patterns)
    steps: list[dict[str, JsonValue]] = []
    for it in found:
        step_id = creating.slug(it.name)
        step_id += f"-{len(steps) + 1}" if any(step["id"] == step_id for step in steps) else ""
        step = {"id": step_id, "deployment": it.name, "source": it.source, "effects": effects, "expect_every": it.every}
        steps.append({field: value for field, value in step.items() if value})
    workflow = creating.create(folder, steps, settings)
    show(f'Made the workflow "{workflow.id}" in {workflow.folder}. It watches:')
    for it in found:
        rhythm = (
            f"A run is expected every {it.every}." if it.every else "It has no schedule, so no run counts as missed."
        )
        code = "" if it.source else ' To have it repaired, set its "source" in plan.json to the folder of its code.'
        show(f"{it.name}. {rhythm} {it.about_logs}{code}", "  - ", "    ")


def _around_command(
    folder: Path,
    command: str,
    settings: dict[str, JsonValue],
    effects: Effects | None,
    secret: list[str] | None,
    host: list[str] | None,
    output: list[str] | None,
) -> None:
    draft = Step(id="main", run=command)
    name = next((creating.slug(Path(script).stem) for script in entry_files(draft, folder)), "") or draft.id
    hints, env_file = suggest_for(draft, folder), folder / ".env"
    available = read_env_file(env_file) | dict(os.environ)
    plain = [name for name in hints.secrets if name not in (secret or ()) and is_plain(name, available.get(name) or "")]
    hints = replace(hints, secrets=[name for name in hints.secrets if name not in plain])
    if is_interactive():
        declared = _ask(hints, effects, secret, host)
    else:
        # A script keeps the variables that it reads and that are set today. Effects are never assumed.
        secret = secret or [name for name in hints.secrets if name in available]
        declared = {"effects": effects, "secrets": [*secret], "hosts": [*(host or [])]}
    declared["variables"] = [*plain]
    step: dict[str, JsonValue] = {"id": name, "run": command, **declared, "outputs": [*(output or [])]}
    settings = settings | ({"env_file": ".env"} if env_file.is_file() else {})
    workflow = creating.create(folder, [{field: value for field, value in step.items() if value}], settings)

    show(f'Made the workflow "{workflow.id}" in {workflow.folder}, with one step, "{name}".')
    for text in (*_left_to_declare(workflow.plan.steps[0], hints), *problems(workflow)):
        show(text, "  - ", "    ")


def _ask(
    hints: Suggestions, effects: Effects | None, secrets: list[str] | None, hosts: list[str] | None
) -> dict[str, JsonValue]:
    def names(question: str, suggested: list[str]) -> list[JsonValue]:
        typed = ask(f"{question} (separated by spaces; - for none)", " ".join(suggested))
        return [name for name in typed.replace(",", " ").split() if name != "-"]

    if not effects:
        show("What does running it do?")
        show("none: touches only this folder, and is safe to repeat.", "  ")
        show("outward: posts, sends or writes elsewhere.", "  ")
        show("spend: costs money.", "  ")
        show(f"It may be {hints.effects}, since {hints.because}.")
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
