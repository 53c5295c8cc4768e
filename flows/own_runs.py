"""The runs of an action: a retry or a late run in the folder itself, or an extra run whose outputs are set apart."""

from itertools import filterfalse
from pathlib import Path

from prefect_pulse.errors import PulseError
from prefect_pulse.flows.workflow_run import run_steps
from prefect_pulse.ledger import leases, outbox, runs
from prefect_pulse.ledger.tables import Run
from prefect_pulse.policy.actions import RunSteps
from prefect_pulse.policy.runs import Origin
from prefect_pulse.tasks import files
from prefect_pulse.tasks.after_run import follow, keep_a_backup
from prefect_pulse.tasks.sandbox.scratch import Scratch, read_within_limit, require_relocatable, spare_folder
from prefect_pulse.tasks.secrets import Secrets
from prefect_pulse.tasks.shelf import Shelved
from prefect_pulse.tasks.steps.setting import Setting
from prefect_pulse.workflow.folder import WORK, Workflow
from prefect_pulse.workflow.paths import confine, files_at
from prefect_pulse.workflow.plan import Effects, Step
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
        if origin == "owner":
            keep_a_backup(workflow)
        return run, []

    stand_ins = {need: confine(workflow.folder, name).read_bytes() for need, name in action.inputs.items()}
    if all(workflow.effects_of(step) == "none" for step in steps):
        require_relocatable(workflow, steps)
        with spare_folder() as spare, leases.held(leases.own_lease("run")) as holder:
            with files.turn_on(workflow.id):
                scratch = Scratch(workflow, spare, stand_ins)
            run, written = run_in(scratch.path, holder), scratch.written()
    else:
        # A step that reaches outside must see the real folder, where it notes what it has already sent.
        with files.turn_on(workflow.id) as folder, folder.standing_in(stand_ins, _outputs(workflow, steps)):
            before = _stamps(workflow, steps)
            run = run_in(folder.path, folder.holder)
            fresh = [file for file, stamp in _stamps(workflow, steps).items() if before.get(file) != stamp]
            written = read_within_limit(workflow.folder, list(filterfalse(Privacy(workflow).is_private, fresh)))

    kept = {f"{WORK}/runs/{run.ref}/{name}": content for name, content in written.items()}
    try:
        with files.turn_on(workflow.id) as folder:
            folder.write(f"Kept the outputs of run {run.ref}", kept)
    except PulseError as error:  # The run has happened all the same, and must not look as if it had not.
        outbox.post(workflow.id, f"unkept/{run.ref}", f"The outputs of run {run.ref} could not be kept.", str(error))
        return run, []
    return run, sorted(kept)


def _outputs(workflow: Workflow, steps: list[Step]) -> Shelved:
    def of_steps(*effects: Effects | None) -> list[str]:
        return [output for step in steps if workflow.effects_of(step) in effects for output in step.outputs]

    return Shelved(
        paths=[output for step in steps for output in step.outputs],
        records=of_steps("outward"),
        maybe_records=of_steps("spend", None),
        needed=[need for step in workflow.plan.steps if step not in steps for need in step.needs],
    )


def _stamps(workflow: Workflow, steps: list[Step]) -> dict[Path, int]:
    found = (file for step in steps for output in step.outputs for file in files_at(workflow.folder / output))
    return {file: file.stat().st_mtime_ns for file in found}
