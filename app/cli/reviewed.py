from prefect_pulse.app.cli.arguments import Dir
from prefect_pulse.app.cli.terminal import show
from prefect_pulse.deployments.connection import connected
from prefect_pulse.errors import InputError
from prefect_pulse.ledger import workflows


def reviewed(reference: Dir, /, *steps: str) -> None:
    """It is your word that they are right as they stand. Editing one makes it stale again.

    Args:
        steps: Their ids.
    """
    workflow = workflows.open_workflow(reference)
    if not (names := [workflow.plan.step(step).id for step in steps]):
        raise InputError(f"Name a step: pulse reviewed {workflow.id} STEP")
    with connected():
        from prefect_pulse.flows.executor import execute
        from prefect_pulse.policy.actions import MarkReviewed

        for name in names:
            show(execute(MarkReviewed(step=name), workflow, None).text)
