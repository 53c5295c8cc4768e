"""What starts a deployment, besides its schedule."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from uuid import UUID

from prefect.events import DeploymentEventTrigger

from prefect_pulse.ledger.events import resource_id

BURST = timedelta(seconds=60)
"""After one event starts a fix run, the rest of a burst start none. Reconcile picks up what they told of."""


def for_pass(workflow_id: str) -> list[DeploymentEventTrigger]:
    # Pulse's own request is in the ledger already. One from the owner's event is filed by the pass.
    reason = "{{ '' if event.payload.filed else event.payload.reason | default('an event asked for it', true) }}"
    return [_on("fast request", workflow_id, {"pulse.pass.requested"}, {"automatic": True, "request": reason})]


def for_answer(workflow_id: str) -> list[DeploymentEventTrigger]:
    return [_on("answered decision", workflow_id, {"pulse.decision.answered"}, {"decision": "{{ event.payload.id }}"})]


def for_fix(workflow_id: str, run_deployment: UUID, watched: Sequence[UUID]) -> list[DeploymentEventTrigger]:
    """None listens to a pass or a fix run, so Pulse's own failure starts nothing."""
    automatic = {"automatic": True}
    trouble = _on("bad run or concern", workflow_id, {"pulse.run.failed", "pulse.concern.raised"}, automatic, BURST)
    by_state = {
        "crashed run": ([run_deployment], {"prefect.flow-run.Crashed"}),
        "watched deployment failed": (watched, {f"prefect.flow-run.{it}" for it in ("Failed", "Crashed", "TimedOut")}),
    }
    return [
        trouble,
        *(
            DeploymentEventTrigger(
                name=f"Pulse, {workflow_id}: {name}",
                expect=expect,
                # By id, since the names of deployments repeat across flows.
                match_related={"prefect.resource.id": [f"prefect.deployment.{it}" for it in deployments]},
                parameters=automatic,
                within=BURST,
            )
            for name, (deployments, expect) in by_state.items()
            if deployments
        ),
    ]


def _on(
    name: str, workflow_id: str, expect: set[str], parameters: Mapping[str, object], within: timedelta = timedelta(0)
) -> DeploymentEventTrigger:
    return DeploymentEventTrigger(
        name=f"Pulse, {workflow_id}: {name}",
        expect=expect,
        match={"prefect.resource.id": resource_id(workflow_id)},
        parameters=dict(parameters),
        within=within,
    )
