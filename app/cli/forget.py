from typing import Annotated

from cyclopts import Parameter

from prefect_pulse.app import owner
from prefect_pulse.app.cli.terminal import show


def forget(workflow_id: Annotated[str, Parameter(name="ID")], /) -> None:
    """Its deployments are deleted. Its files and its history are kept, and using its folder again brings it back.

    Args:
        workflow_id: The workflow's id, as pulse status lists it.
    """
    owner.forget(workflow_id)
    show(f'Pulse no longer looks after "{workflow_id}".')
