"""Hiding a workflow's secrets in what an owner gives or is shown, outside any flow."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from prefect_pulse.deployments.connection import connected
from prefect_pulse.tasks.secrets import Secrets
from prefect_pulse.workflow.folder import Workflow


@contextmanager
def redactor(workflow: Workflow, needed: bool = True) -> Iterator[Callable[[str], str]]:
    """A secret can be hidden only if it is known, and some may be in Prefect's blocks."""
    secrets = Secrets(workflow)
    with connected() if needed and secrets.in_blocks else nullcontext():
        yield secrets.redact
