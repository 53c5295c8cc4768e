"""An address that names nothing gets a 404, on the page and in the API alike."""

from collections.abc import Iterator
from contextlib import contextmanager

from fastapi import HTTPException

from prefect_pulse.errors import InputError
from prefect_pulse.ledger import workflows


@contextmanager
def or_not_found() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise HTTPException(404, str(error)) from None


def require_looked_after(workflow_id: str) -> None:
    with or_not_found():
        if workflows.registration(workflow_id).forgotten:
            raise InputError(f'Pulse no longer looks after "{workflow_id}". To have it back: pulse check DIR')
