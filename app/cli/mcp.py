import asyncio

from prefect_pulse.app.cli.arguments import Dir
from prefect_pulse.deployments.connection import set_prefect_home
from prefect_pulse.errors import InputError
from prefect_pulse.ledger import workflows


def mcp(reference: Dir, /, *, idle_minutes: float = 30) -> None:
    """Your assistant starts this command itself, and talks to it over standard input and output.

    Args:
        idle_minutes: A pass with no call for this long ends as incomplete.
    """
    if not idle_minutes > 0:
        raise InputError("--idle-minutes must be more than 0.")
    workflow = workflows.open_workflow(reference)
    set_prefect_home()  # Listing the tools imports Prefect before any connection is made.

    from prefect_pulse.app.mcp import PulseServer

    asyncio.run(PulseServer(workflow.id, idle_minutes * 60).serve())
