from contextlib import nullcontext

from prefect_pulse.app.cli.arguments import Dir
from prefect_pulse.app.cli.terminal import show
from prefect_pulse.deployments.connection import connected, set_prefect_home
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
    set_prefect_home()
    # A server takes seconds to start, and is asked only whether a step's deployment exists.
    with connected() if any(step.deployment for step in workflow.plan.steps) else nullcontext():
        from prefect_pulse.flows.executor import execute
        from prefect_pulse.policy.actions import MarkReviewed

        for name in names:
            show(execute(MarkReviewed(step=name), workflow, None).text)
