"""The runs of an action: a retry or a late run in the folder itself, or an extra run whose outputs are set apart."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from prefect_pulse.flows.workflow_run import run_steps
from prefect_pulse.ledger import leases, runs
from prefect_pulse.ledger.tables import Run
from prefect_pulse.policy.actions import RunSteps
from prefect_pulse.policy.runs import Origin
from prefect_pulse.tasks import files
from prefect_pulse.tasks.after_run import follow
from prefect_pulse.tasks.sandbox.scratch import Scratch, read_within_limit, require_relocatable, spare_folder
from prefect_pulse.tasks.secrets import Secrets
from prefect_pulse.tasks.steps.setting import Setting
from prefect_pulse.workflow.folder import WORK, Workflow
from prefect_pulse.workflow.paths import confine, files_at
from prefect_pulse.workflow.plan import Step
from prefect_pulse.workflow.privacy import Privacy


def start_run(action: RunSteps, workflow: Workflow, pass_id: int | None) -> tuple[Run, list[str]]:
    """Returns the run, and the files that it left under pulse/work/."""
    steps = [workflow.plan.step(name) for name in action.steps]
    origin: Origin = "owner" if action.purpose == "late" else action.purpose

    def run_in(path: Path, holder: str) -> Run:
        run = runs.start(Run(workflow_id=workflow.id, origin=origin, holder=holder, pass_id=pass_id))
        return run_steps(steps, Setting(workflow, run, path, Secrets(workflow), action.params))

    if origin != "extra":
        with files.turn_on(workflow.id) as folder:
            run = run_in(folder.path, folder.holder)
            if origin == "owner":
                follow(workflow, run)
        return run, []

    stand_ins = {need: confine(workflow.folder, name).read_bytes() for need, name in action.inputs.items()}
    with spare_folder() as spare:
        if all(workflow.effects_of(step) == "none" for step in steps):
            require_relocatable(workflow, steps)
            with files.turn_on(workflow.id):
                scratch = Scratch(workflow, spare, stand_ins)
            with leases.held(leases.own_lease("run")) as holder:
                run, written = run_in(scratch.path, holder), scratch.written()
        else:
            # A step that reaches outside must see the real folder, where it notes what it has already sent.
            with (
                files.turn_on(workflow.id) as folder,
                folder.standing_in(stand_ins),
                _outputs_set_apart(workflow, steps, spare) as written,
            ):
                run = run_in(folder.path, folder.holder)

    kept = {f"{WORK}/runs/{run.ref}/{name}": content for name, content in written.items()}
    with files.turn_on(workflow.id) as folder:
        folder.write(f"Kept the outputs of run {run.ref}", kept)
    return run, sorted(kept)


@contextmanager
def _outputs_set_apart(workflow: Workflow, steps: list[Step], spare: Path) -> Iterator[dict[str, bytes]]:
    """Fills the dict with what the block writes to the steps' outputs, and puts the earlier files back.

    A step's own record of what it has sent stays as it was written, or the next run would send that again.
    """

    def stamps() -> dict[Path, int]:
        found = (file for step in steps for output in step.outputs for file in files_at(workflow.folder / output))
        return {file: file.stat().st_mtime_ns for file in found}

    def is_a_record(file: Path) -> bool:
        effects = {
            workflow.effects_of(it)
            for it in workflow.producers_of(str(file.relative_to(workflow.folder)))
            if it in steps
        }
        if "outward" in effects or effects == {"none"}:
            return "outward" in effects
        earlier = copies[file].read_bytes() if file in copies else b""
        is_appended = bool(earlier) and file.read_bytes().startswith(earlier)
        return is_appended or not any(
            file.is_relative_to(workflow.folder / it)
            for step in workflow.plan.steps
            if step not in steps
            for it in step.needs
        )

    before, privacy = stamps(), Privacy(workflow)
    copies = {file: Path(shutil.copy2(file, spare / str(number))) for number, file in enumerate(before)}
    written: dict[str, bytes] = {}
    try:
        yield written
    finally:
        fresh = [file for file, stamp in stamps().items() if before.get(file) != stamp]
        written |= read_within_limit(workflow.folder, [file for file in fresh if not privacy.is_private(file)])
        for file in [file for file in fresh if not is_a_record(file)]:
            file.unlink()
        for file in (file for file in copies if not file.exists()):
            file.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(copies[file], file)
