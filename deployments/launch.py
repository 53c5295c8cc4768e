"""The one way to start a flow: through the API when a runner or a worker can run it, and otherwise in this process."""

import logging
import os
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from prefect_pulse.deployments.connection import connected
from prefect_pulse.errors import PulseError
from prefect_pulse.ledger import passes, reviews, runs, serving
from prefect_pulse.policy.modules import TITLES
from prefect_pulse.settings import settings
from prefect_pulse.workflow.deployments import FlowName
from prefect_pulse.workflow.folder import Workflow

if TYPE_CHECKING:
    from prefect.client.orchestration import SyncPrefectClient
    from prefect.client.schemas import FlowRun, State

POLL_SECONDS = 0.2
TAKEN_WITHIN_SECONDS = 3
"""After this, a run that is still waiting is left to wait only if a runner or a worker polls its deployment."""


@dataclass(frozen=True)
class Ended:
    """How a flow run ended. What came of it is in the ledger."""

    flow_run_id: str
    name: str
    message: str


def launch(flow: FlowName, workflow: Workflow, /, **parameters: Any) -> Ended:
    with connected():
        state = _through_the_api(flow, workflow, parameters) or launch_here(flow, parameters)
    return Ended(str(state.state_details.flow_run_id), state.name or "", state.message or "")


def is_served(workflow: Workflow) -> bool:
    """Whether a service would run it just as this process would: same server, same model, and no secret lacking."""
    from prefect.settings import get_current_settings

    secrets = workflow.secret_names & set(os.environ)
    return any(
        service.api_url == get_current_settings().api.url
        and settings().model in (None, service.model)
        and secrets <= set(service.variables)
        for service in serving.services()
    )


def launch_here(flow: FlowName, parameters: dict[str, Any]) -> "State[Any]":
    from prefect_pulse.deployments.deploy import flow_named
    from prefect_pulse.tasks.announcing import send_events
    from prefect_pulse.tasks.liveness import bury_the_dead
    from prefect_pulse.tasks.notify import deliver
    from prefect_pulse.tasks.tidying import tidy_up

    state: State[Any] = flow_named(flow)(**parameters, return_state=True)
    if serving.is_left_to_commands():
        tidy_up()
        bury_the_dead()
        send_events()
        deliver()
    error = state.result(raise_on_failure=False) if state.data is not None else None
    if isinstance(error, PulseError):
        raise error
    if isinstance(error, BaseException):
        raise PulseError(f"Pulse itself failed: {state.message}") from error
    return state


def _through_the_api(flow: FlowName, workflow: Workflow, parameters: dict[str, Any]) -> "State[Any] | None":
    from prefect.client.orchestration import get_client
    from prefect.states import Cancelling

    from prefect_pulse.deployments.waiting_runs import follow, withdraw
    from prefect_pulse.tasks.liveness import bury_the_dead
    from prefect_pulse.tasks.prefect_api import has_ended
    from prefect_pulse.tasks.timer import deployment_of

    if not is_served(workflow):
        return None
    with get_client(sync_client=True) as client:
        deployment = deployment_of(client, flow, workflow.id)
        if deployment is None:
            return None
        run = client.create_flow_run_from_deployment(deployment.id, parameters=parameters, idempotency_key=uuid4().hex)
        pool, patience, shown = deployment.work_pool_name, time.monotonic() + TAKEN_WITHIN_SECONDS, None
        logging.getLogger(__name__).info(f"Handed to the work pool {pool}…" if pool else "Handed to pulse serve…")
        try:
            while not has_ended(run := follow(client, run)):
                if time.monotonic() > patience and _is_stranded(client, run, workflow) and withdraw(client, run):
                    logging.getLogger(__name__).info("Nothing has taken it, so it runs here.")
                    return None
                if not serving.services():
                    bury_the_dead()
                shown = _show_progress(workflow, str(run.id), shown)
                time.sleep(POLL_SECONDS)
        except KeyboardInterrupt:
            client.set_flow_run_state(run.id, Cancelling(message="Stopped from the command line."))
            raise
    return run.state


def _is_stranded(client: "SyncPrefectClient", run: "FlowRun", workflow: Workflow) -> bool:
    if not (run.state and run.state.is_scheduled() and run.deployment_id):
        return False
    return not is_served(workflow) or client.read_deployment(run.deployment_id).status != "READY"


def _show_progress(workflow: Workflow, flow_run_id: str, shown: str | None) -> str | None:
    """Says which step or module is under way, from the ledger, and only when that changes."""
    run, held = runs.of_flow_run(workflow.id, flow_run_id), passes.of_flow_run(flow_run_id)
    doing = [f"Running {step.step}…" for step in (runs.steps_of(run) if run else ()) if step.status == "running"]
    doing += [f"{TITLES[it.module]}…" for it in (reviews.of_pass(held.id) if held else ()) if it.status == "running"]
    if doing and doing[0] != shown:
        logging.getLogger(__name__).info(doing[0])
    return next(iter(doing), shown)
