"""A prompt step: one model turn with the step's files, the owner's rules and the MCP servers that it names."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from importlib.resources import files
from pathlib import Path

from pydantic_ai.toolsets import AbstractToolset

from prefect_pulse.errors import InputError, Refused
from prefect_pulse.ledger import timer
from prefect_pulse.policy.concerns import is_report
from prefect_pulse.policy.runs import NORMAL
from prefect_pulse.tasks.model.metered import Account
from prefect_pulse.tasks.model.turn import Turn, take_turn
from prefect_pulse.tasks.steps.evidence import Evidence
from prefect_pulse.tasks.steps.setting import Setting
from prefect_pulse.wording import listing, suggest
from prefect_pulse.workflow.paths import confine, files_at
from prefect_pulse.workflow.plan import Step
from prefect_pulse.workflow.privacy import Privacy

MAX_INPUT_BYTES = 400_000
_FENCED = re.compile(r"\A```\w*\n((?:(?!^```).)*?)\n```\Z", re.DOTALL | re.MULTILINE)


def run_prompt(step: Step, setting: Setting, evidence: Evidence) -> None:
    """With one output, the reply is that file. With several, the model writes each with a tool."""

    def write_output(path: str, content: str) -> str:
        """Write one of this step's output files, whole."""
        if path not in step.outputs:
            raise Refused(f"{path} is not an output of this step. {suggest(path, step.outputs)}")
        _write(setting.folder, path, content)
        return "Written."

    def record_pulse_fast_request(reason: str) -> str:
        """Only if you saw something that changes how the workflow's goal stands: ask Pulse to look sooner."""
        timer.request_early(setting.workflow.id, f'step "{step.id}" asked: {setting.secrets.redact(reason)}')
        return "Filed. Go on with the task."

    run = setting.run
    tools: list[Callable[..., str]] = [record_pulse_fast_request] if run.origin in NORMAL else []
    whole = "\n\n".join(_brief(step, setting))
    brief = setting.secrets.redact_input(whole)
    if brief != whole:
        evidence.feed(
            b"CONCERNS: Something like a secret was hidden in this step's input, so its output may lack it.\n"
        )
    turn = Turn(
        instructions=files(__package__).joinpath("prompt.md").read_text(),
        brief=brief,
        tools=[write_output, *tools] if len(step.outputs) > 1 else tools,
        toolsets=_servers(step, setting),
        seconds=step.timeout.total_seconds(),
    )
    account = Account(setting.workflow, run.pass_id, step.id, run.origin in ("extra", "retry"), run.origin == "retry")
    lines = take_turn(turn, account, setting.secrets.redact_input).split("\n")
    if len(step.outputs) == 1:
        content = "\n".join(line for line in lines if not is_report(line)).strip()
        _write(setting.folder, step.outputs[0], _FENCED.sub(r"\1", content) + "\n")
        lines = list(filter(is_report, lines))
    evidence.feed("\n".join(lines).encode())


def _brief(step: Step, setting: Setting) -> Iterator[str]:
    assert step.prompt
    workflow, privacy = setting.workflow, Privacy(setting.workflow)
    inputs = [str(file.relative_to(setting.folder)) for need in step.needs for file in files_at(setting.folder / need)]
    for name in (step.prompt, *step.needs):
        privacy.readable(name)
    if not (setting.folder / step.prompt).is_file():
        raise InputError(f"its prompt {step.prompt} does not exist. Write it, or correct the path in plan.json.")
    inputs = [name for name in inputs if not privacy.is_private(workflow.folder / name)]
    if sum(confine(setting.folder, name).stat().st_size for name in (step.prompt, *inputs)) > MAX_INPUT_BYTES:
        raise InputError("its prompt and its needs come to more than 400 KB. Trim them in an earlier step.")
    yield f"# Task\n{_read(setting.folder, step.prompt)}"
    if rules := [setting.variants.get(rule.text, rule.text) for rule in workflow.soul.rules]:
        yield "\n".join(["# The owner's rules", *(f"- {rule}" for rule in rules)])
    if step.params:
        yield f"# Parameters\n{json.dumps(setting.params_of(step), ensure_ascii=False)}"
    for name in inputs:
        privacy.readable(name)
        yield f"<file path={json.dumps(name)}>\n{_read(setting.folder, name)}\n</file>"
    if len(step.outputs) == 1:
        yield f"Your reply is saved as {step.outputs[0]}, so give its content alone, with no code fence around it."
    elif step.outputs:
        yield f"Write {listing(step.outputs, most=len(step.outputs))} with write_output."


def _servers(step: Step, setting: Setting) -> Sequence[AbstractToolset[None]]:
    if not step.mcp_servers:
        return []
    from prefect_pulse.tasks.steps.toolsets import toolsets_of

    return list(toolsets_of(step, setting))


def _read(folder: Path, name: str) -> str:
    return confine(folder, name).read_text(encoding="utf-8-sig", errors="replace")


def _write(folder: Path, name: str, content: str) -> None:
    target = confine(folder, name)
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_text(content, encoding="utf-8")
