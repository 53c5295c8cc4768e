"""Looking at what a plan refers to, for Plan Drift and `pulse check`."""

from dataclasses import dataclass
from functools import cache

from prefect_pulse.ledger import workflows
from prefect_pulse.policy import drift
from prefect_pulse.workflow.folder import Workflow
from prefect_pulse.workflow.plan import Step
from prefect_pulse.workflow.scripts import code_files, entry_files, own_code, source_of


@dataclass(frozen=True)
class Inspection:
    breakages: list[drift.Breakage]
    marks: dict[str, str]
    stale: list[str]
    """Steps that are not as they were last cleared."""
    edited: list[str]
    """Those of them that were cleared before, and whose own work has changed since."""

    @property
    def due(self) -> list[str]:
        """What keeps Plan Drift due: stale steps, and broken references that belong to no step."""
        return self.stale + [drift.ROUTES] * any(breakage.step is None for breakage in self.breakages)


def inspect(workflow: Workflow, ask_prefect: bool = True) -> Inspection:
    folder, steps, known = workflow.folder, workflow.plan.steps, workflows.registration(workflow.id)
    read = cache(source_of)
    code = {step.id: {name: read(folder / name) for name in code_files(step, folder)} for step in steps}
    found = drift.Surroundings(
        code=code,
        own_code={step.id: own_code(step, folder) if step.checks or step.verify else code[step.id] for step in steps},
        missing_files={
            step.id: [
                name
                for name in entry_files(step, folder)
                if not (folder / name).exists() and not workflow.producers_of(name)
            ]
            for step in steps
        },
        needs_on_disk={need for step in steps for need in step.needs if (folder / need).exists()},
        renamed=known.renamed,
        missing_deployments=_missing_deployments(workflow) if ask_prefect else (),
    )
    breakages = drift.find_breakages(workflow, found)
    marks = drift.review_marks(workflow, found, breakages)
    reviewed = {step: drift.Clearance.read(stored) for step, stored in known.reviewed.items()}
    stale = [step for step, mark in marks.items() if step not in reviewed or reviewed[step].whole != mark.whole]
    edited = [step for step in stale if step in reviewed and reviewed[step].work != marks[step].work]
    return Inspection(breakages, {step: str(mark) for step, mark in marks.items()}, stale, edited)


def fingerprint(workflow: Workflow, step: Step) -> str:
    code = {name: source_of(workflow.folder / name) for name in code_files(step, workflow.folder)}
    return drift.fingerprint(step, code)


def _missing_deployments(workflow: Workflow) -> set[str]:
    from prefect_pulse.tasks.steps.deployment import missing_deployments

    return missing_deployments(workflow)
