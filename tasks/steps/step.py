"""Running one step of any kind, and judging it."""

import time
from contextlib import suppress
from dataclasses import replace

from prefect_pulse import clock
from prefect_pulse.errors import PulseError
from prefect_pulse.ledger import runs
from prefect_pulse.ledger.runs import StepResult
from prefect_pulse.policy.patches import Patch
from prefect_pulse.policy.runs import RunVerdict, judge_outputs
from prefect_pulse.policy.shapes import Shape
from prefect_pulse.tasks.steps import outputs
from prefect_pulse.tasks.steps.evidence import Evidence
from prefect_pulse.tasks.steps.patched import run_patched
from prefect_pulse.tasks.steps.setting import Setting
from prefect_pulse.workflow.plan import Step


def perform(step: Step, setting: Setting, patch: Patch | None = None) -> StepResult:
    """With a patch, the step itself runs patched in the sandbox. Its checks run as they always do."""
    evidence, started = Evidence(setting.secrets.redact), time.monotonic()
    shapes: dict[str, Shape] = {}
    obstacles: list[str] = []
    try:
        before = outputs.Before(setting.folder, step.outputs)
        if patch:
            trouble, obstacles = run_patched(step, setting, evidence, patch)
        else:
            trouble = _start(step, setting, evidence)
        evidence.close()
        verdict = evidence.explain(trouble) if trouble else _judge(step, setting, evidence, before)
        with suppress(OSError):  # An output that Pulse may not read is no fault of the step.
            shapes = before.shapes(setting.workflow, setting.secrets)
    except (PulseError, OSError) as error:
        verdict = RunVerdict("failed", f"could not run: {error}")
    shapes |= outputs.shape_of_measurements(evidence.measurements)
    return replace(evidence.result(verdict), seconds=time.monotonic() - started, shapes=shapes, obstacles=obstacles)


def _judge(step: Step, setting: Setting, evidence: Evidence, before: outputs.Before) -> RunVerdict:
    productive_at = runs.productive_at(setting.workflow.id, step.id)
    verdict = judge_outputs(before.undelivered(), step.quiet_for, productive_at, clock.now())
    for check in step.checks if verdict.status == "ok" else ():
        said = Evidence(setting.secrets.redact)
        trouble = _shell(check, step, setting, evidence, said)
        if trouble:
            return said.explain(f"failed its check `{check}`, which {trouble}")
    return verdict


def _start(step: Step, setting: Setting, evidence: Evidence) -> str | None:
    if step.run:
        return _shell(step.run, step, setting, evidence)
    if step.prompt:
        from prefect_pulse.tasks.steps.prompt import run_prompt

        run_prompt(step, setting, evidence)
        return None
    from prefect_pulse.tasks.steps.deployment import run_deployment

    return run_deployment(step, setting, evidence)


def _shell(command: str, step: Step, setting: Setting, *readers: Evidence) -> str | None:
    def feed(piece: bytes) -> None:
        for reader in readers:
            reader.feed(piece)

    setting.secrets.look_again()
    trouble = setting.run_command(command, step, feed)
    setting.secrets.look_again()
    for reader in readers:
        reader.close()
    return trouble
