"""The one way to start a flow."""

from importlib import import_module
from typing import Literal

from prefect_pulse.deployments.connection import connected
from prefect_pulse.errors import PulseError

FlowName = Literal["pulse_pass", "workflow_run", "apply_answer"]


def launch(name: FlowName, **parameters: object) -> str:
    """Runs the flow to its end and returns the flow run's id. What came of it is in the ledger."""
    with connected():
        flow = getattr(import_module(f"prefect_pulse.flows.{name}"), name)
        state = flow(**parameters, return_state=True)
        error = state.result(raise_on_failure=False) if state.data is not None else None
    if isinstance(error, PulseError):
        raise error
    if isinstance(error, BaseException):
        raise PulseError(f"Pulse itself failed: {state.message}") from error
    return str(state.state_details.flow_run_id)
