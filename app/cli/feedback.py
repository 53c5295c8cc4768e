from prefect_pulse.app import owner
from prefect_pulse.app.cli.arguments import Dir
from prefect_pulse.app.cli.terminal import show
from prefect_pulse.ledger import workflows


def feedback(reference: Dir, text: str, /) -> None:
    """
    Args:
        text: What you want more of, less of, or known.
    """
    owner.give_feedback(workflows.open_workflow(reference), text)
    show("Noted. The next pass reads it.")
