import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from prefect_pulse.app import owner
from prefect_pulse.app.cli.arguments import Dir, Json
from prefect_pulse.app.cli.run import report
from prefect_pulse.ledger import workflows


def record(
    reference: Dir,
    step: str,
    /,
    *,
    exit_code: Annotated[int, Parameter(name="--exit")],
    log: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    json: Json = False,
) -> None:
    """
    Args:
        step: The step that ran.
        exit_code: Its exit code.
        log: A file with its output, or - for standard input.
    """
    workflow = workflows.open_workflow(reference)
    with Path(log).open("rb") if log and log != "-" else nullcontext(sys.stdin.buffer if log else None) as output:
        report(owner.record(workflow, step, exit_code, output), json)
