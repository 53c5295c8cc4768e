from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from prefect_pulse.app import owner
from prefect_pulse.app.cli.now import now
from prefect_pulse.app.cli.run import report
from prefect_pulse.app.cli.serve import serve
from prefect_pulse.app.cli.terminal import is_interactive, show
from prefect_pulse.app.demo import sample
from prefect_pulse.deployments.connection import connected
from prefect_pulse.ledger import workflows


def demo(
    folder: Annotated[Path, Parameter(name="DIR")] = Path("pulse-demo"),
    /,
    *,
    no_serve: bool = False,
    port: int | None = None,
) -> int:
    """It needs no key and no server of yours, and sends nothing.

    Args:
        folder: A new or empty folder, or one that holds the demo already.
        no_serve: Exit after the summary. Otherwise, in a terminal, it goes on as pulse serve.
        port: The page's port.
    """
    is_new = not sample.is_in(folder)
    workflow = sample.set_up(folder) if is_new else workflows.open_workflow(str(folder))
    show(f"A sample newsletter is in {workflow.folder}. Its scripts are real; its sign-up history is made up.")
    with connected():
        failed = report(owner.run(workflow), json=False)
        if is_new:
            show(sample.rename_an_output(workflow))
        failed = now(str(folder)) or failed
    if is_interactive() and not no_serve:
        show("\nYou can answer on the page, or in another terminal.")
        serve(port=port)
    return failed
