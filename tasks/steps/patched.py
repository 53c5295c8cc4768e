"""A step that runs from a patched copy, in the sandbox. Only its declared outputs come back."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from prefect_pulse.ledger import shapes
from prefect_pulse.policy.patches import Patch
from prefect_pulse.tasks import drafts, files
from prefect_pulse.tasks.sandbox import tripwires
from prefect_pulse.tasks.sandbox.clean_copy import (
    clean_copy,
    copy_of,
    stamps,
    with_credentials_blanked,
)
from prefect_pulse.tasks.steps import obstacles, outputs
from prefect_pulse.tasks.steps.evidence import Evidence
from prefect_pulse.tasks.steps.setting import Setting
from prefect_pulse.wording import listing, one_line
from prefect_pulse.workflow.codebase import Codebase
from prefect_pulse.workflow.folder import OWNER_FILES
from prefect_pulse.workflow.paths import confine
from prefect_pulse.workflow.plan import Step
from prefect_pulse.workflow.scripts import code_files, is_code

NOT_FROM_A_COPY = "cannot run from its repaired copy"


@dataclass(frozen=True)
class _Ran:
    trouble: str | None
    delivered: dict[str, Path | None]
    obstacles: list[str]
    """Whatever would have gone another way in the folder itself."""
    read_a_blank: bool


def run_patched(step: Step, setting: Setting, evidence: Evidence, patch: Patch) -> tuple[str | None, list[str]]:
    """Returns what went wrong, in which case nothing comes back, and the obstacles. Only a trial goes on past one."""
    met = list(obstacles.in_the_code(step, setting, patch))
    for with_blanks in (True, False):
        with _patched_copy(step, setting, patch) as copy:
            ran = _run(step, setting, copy, evidence, with_blanks)
            met += ran.obstacles
            if met and not setting.is_trial:
                return f"{NOT_FROM_A_COPY}, since {met[0]}", met
            if not ran.read_a_blank:  # Otherwise the blank, and not the patch, may have decided how it went.
                _bring_back({} if ran.trouble else ran.delivered, setting)
                break
    return ran.trouble, met


def _run(step: Step, setting: Setting, copy: Path, evidence: Evidence, with_blanks: bool) -> _Ran:
    real = setting.workflow.folder
    blanks = tripwires.lay_blanks(setting.workflow, copy) if with_blanks else []
    before, earlier = stamps(copy), outputs.Before(copy, step.outputs)
    needed = {need for other in setting.workflow.plan.steps for need in other.needs}
    logs = {name for name in before if name.endswith(".log") and not _is_output(name, step) and name not in needed}
    partly = with_credentials_blanked(real, copy, before) if with_blanks else []
    with tripwires.watching(copy, {*blanks, *partly, *logs}) as reads:
        trouble, missed = replace(setting, folder=copy).trace(step, evidence.feed)
        read, after = reads(), stamps(copy)
    touched = sorted(name for name in before.keys() | after.keys() if before.get(name) != after.get(name))
    code = {*OWNER_FILES, *(name for other in setting.workflow.plan.steps for name in code_files(other, real))}
    delivered = [name for name in touched if name in after and name not in blanks and _comes_back(name, step, code)]
    # A log that the step only writes is no loss. One that it reads is its memory.
    no_loss = {*delivered, *logs.difference(read)}
    lost = [name for name in touched if name not in no_loss and "__pycache__" not in name]
    hidden, rewritten = [name for name in read if name in blanks + partly], _rewritten(earlier, step, setting)
    absent = [one_line(str(path), 200) for path in missed or ()][:3]
    found = {
        f"it uses {listing(absent)}, which the sandbox does not have": absent,
        "this machine does not let Pulse see which files it uses": missed is None and not trouble,
        f"it uses {listing(hidden)}, which is private and so not in the sandbox": hidden,
        f"it writes more than its declared outputs, or removes some: {listing(lost)}": lost,
        f"it rewrites {listing(rewritten)}, and what was there could not be had back": rewritten,
        "the folder has too many private files to see whether it reads one": len(blanks) > tripwires.MOST,
    }
    return _Ran(trouble, {name: copy / name for name in delivered}, [it for it in found if found[it]], bool(hidden))


def _rewritten(before: outputs.Before, step: Step, setting: Setting) -> list[str]:
    """A single output that every run replaces is fair game. A history, or a folder of earlier work, is not."""

    def is_history(output: str) -> bool:
        last = shapes.earlier(setting.workflow.id, step.id, output)[-1:]
        return (before.folder / output).is_dir() or any(shape.is_added for shape in last)

    histories = filter(is_history, step.outputs)
    return [str(file.relative_to(before.folder)) for output in histories for file in before.rewritten(output)]


def _patched_copy(step: Step, setting: Setting, patch: Patch) -> AbstractContextManager[Path]:
    workflow, patched = setting.workflow, patch.files(setting.workflow.folder)
    if setting.folder == workflow.folder:
        return clean_copy(workflow, Codebase(workflow, step), setting.secrets, patched)
    return copy_of(setting.folder, patched, setting.secrets)


def _is_output(name: str, step: Step) -> bool:
    return any(map(PurePosixPath(name).is_relative_to, step.outputs))


def _comes_back(name: str, step: Step, code: set[str]) -> bool:
    """Never anything that would then run with the owner's rights, even where an output is a folder."""
    path = PurePosixPath(name)
    if not _is_output(name, step) or is_code(name) or path.suffix in (".pyc", ".pth", ".so"):
        return False
    return name not in code and not any(part.startswith(".") for part in path.parts)


def _bring_back(delivered: dict[str, Path | None], setting: Setting) -> None:
    if setting.folder != setting.workflow.folder:  # A scratch copy, which is thrown away after a kill.
        drafts.replace({confine(setting.folder, name): file for name, file in delivered.items()})
    elif delivered:
        with files.turn_on(setting.workflow.id) as folder:
            folder.take_in(delivered)
