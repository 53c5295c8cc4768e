"""From an address to the workflow that it names."""

from typing import Annotated

from fastapi import Depends, HTTPException

from prefect_pulse.app.web.finding import require_looked_after
from prefect_pulse.errors import InputError
from prefect_pulse.ledger import workflows
from prefect_pulse.workflow.folder import Workflow

UNREADABLE = 409


def _open(workflow_id: str) -> Workflow:
    require_looked_after(workflow_id)
    try:
        return workflows.open_by_id(workflow_id)
    except InputError as error:
        remedy = "Pulse cannot read this workflow's files. Correct them and reload this page."
        raise HTTPException(UNREADABLE, f"{remedy}\n{error}") from None


Opened = Annotated[Workflow, Depends(_open)]
