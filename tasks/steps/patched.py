"""A step that runs from a patched copy, in the sandbox. Only its declared outputs come back."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath

from prefect_pulse.policy.patches import Patch
from prefect_pulse.tasks import drafts, files
from prefect_pulse.tasks.sandbox.clean_copy import clean_copy, copy_of, stamps
from prefect_pulse.tasks.sandbox.scratch import lay_over
from prefect_pulse.tasks.steps.evidence import Evidence
from prefect_pulse.tasks.steps.setting import Setting
from prefect_pulse.wording import listing
from prefect_pulse.workflow.codebase import Codebase
from prefect_pulse.workflow.folder import OWNER_FILES
from prefect_pulse.workflow.paths import confine
from prefect_pulse.workflow.plan import Step
from prefect_pulse.workflow.scripts import code_files, is_code

LEFT_BEHIND = "Its repair runs in a copy, so what it writes beyond its declared outputs is lost"


def run_patched(step: Step, setting: Setting, evidence: Evidence, patch: Patch) -> str | None:
    """Returns what went wrong. In that case nothing comes back."""
    with _patched_copy(step, setting, patch) as copy:
        before = stamps(copy)
        trouble = replace(setting, folder=copy, is_trial=True).run_command(step.run or "", step, evidence.feed)
        after = stamps(copy)
        if trouble:
            return trouble
        touched = sorted(name for name in before.keys() | after.keys() if before.get(name) != after.get(name))
        delivered = [name for name in touched if _comes_back(name, step, setting)]
        _bring_back({name: copy / name if name in after else None for name in delivered}, setting)
    if lost := [name for name in touched if name not in delivered and not name.endswith((".log", ".pyc"))]:
        evidence.feed(f"\nCONCERNS: {LEFT_BEHIND}: {listing(lost)}.\n".encode())
    return None


@contextmanager
def _patched_copy(step: Step, setting: Setting, patch: Patch) -> Iterator[Path]:
    workflow, secrets = setting.workflow, setting.secrets
    is_copy = setting.folder != workflow.folder
    made: AbstractContextManager[Path] = (
        copy_of(setting.folder, {}, secrets) if is_copy else clean_copy(workflow, Codebase(workflow, step), secrets)
    )
    with made as copy:
        lay_over(copy, {name: secrets.blank(content) for name, content in patch.files(workflow.folder).items()})
        yield copy


def _comes_back(name: str, step: Step, setting: Setting) -> bool:
    """Never anything that would then run with the owner's rights, even where an output is a folder."""
    path, workflow = PurePosixPath(name), setting.workflow
    code = {*OWNER_FILES, *(it for other in workflow.plan.steps for it in code_files(other, workflow.folder))}
    if name in code or is_code(name) or path.suffix in (".pyc", ".pth", ".so"):
        return False
    is_hidden = any(part.startswith(".") for part in path.parts)
    return not is_hidden and any(map(path.is_relative_to, step.outputs))


def _bring_back(outputs: dict[str, Path | None], setting: Setting) -> None:
    if setting.folder == setting.workflow.folder:
        with files.turn_on(setting.workflow.id) as folder:
            folder.take_in(outputs)
    else:  # A scratch copy, which is thrown away after a kill.
        drafts.replace({confine(setting.folder, name): file for name, file in outputs.items()})
