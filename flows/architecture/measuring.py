"""A workflow's figures, and the outputs that nothing uses."""

from datetime import timedelta
from pathlib import PurePosixPath

from prefect_pulse import clock
from prefect_pulse.ledger.views.history import step_times
from prefect_pulse.policy.drift import hand_overs
from prefect_pulse.policy.statistics import StepFigures, figures
from prefect_pulse.workflow.folder import CONFIG, SOUL, Workflow
from prefect_pulse.workflow.scripts import code_files, source_of

PERIOD = timedelta(days=90)
FIGURES = "Figures:"
"""In a review's note, this parts the model's reasoning from what code wrote."""


def measured(workflow: Workflow) -> dict[str, StepFigures]:
    return figures(workflow.plan, step_times(workflow.id, clock.now() - PERIOD))


def unneeded_outputs(workflow: Workflow) -> set[str]:
    """Not published, not needed, and not named by another step, a metric or soul.md."""
    unneeded = workflow.producers.keys() - {it.path for it in hand_overs(workflow)}
    if workflow.config.publish or not unneeded:
        return set()
    folder, owners = workflow.folder, workflow.text(CONFIG) + workflow.text(SOUL)
    texts = {
        step.id: "".join([step.model_dump_json(), *(source_of(folder / name) for name in code_files(step, folder))])
        for step in workflow.plan.steps
    }

    def is_named(output: str) -> bool:
        name, writers = PurePosixPath(output).name, {step.id for step in workflow.producers[output]}
        return name in owners or any(name in text for step, text in texts.items() if step not in writers)

    return {output for output in unneeded if not is_named(output)}
