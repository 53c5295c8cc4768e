"""From an address to the workflow, or the part of it, that it names."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from fastapi import Depends, HTTPException

from prefect_pulse.errors import InputError
from prefect_pulse.ledger import workflows
from prefect_pulse.workflow.folder import Workflow

UNREADABLE = 409


@contextmanager
def found() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise HTTPException(404, str(error).partition(" An id looks like")[0]) from None


def _open(workflow_id: str) -> Workflow:
    with found():
        if workflows.registration(workflow_id).forgotten:
            raise InputError("Pulse no longer looks after this workflow.")
    try:
        return workflows.open_by_id(workflow_id)
    except InputError as error:
        remedy = "Pulse cannot read this workflow's files. Correct them and reload this page."
        raise HTTPException(UNREADABLE, f"{remedy}\n{error}") from None


Opened = Annotated[Workflow, Depends(_open)]
