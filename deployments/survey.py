"""What a round of reconcile asks Prefect about all the workflows together."""

from collections.abc import Set
from datetime import datetime
from uuid import UUID

from prefect.client.orchestration import get_client
from prefect.client.schemas.objects import FlowRun

from prefect_pulse import clock
from prefect_pulse.tasks.liveness import STARTING, bury, is_alive
from prefect_pulse.tasks.prefect_api import flow_runs
from prefect_pulse.tasks.watching import OVERLAP


class Survey:
    def __init__(self) -> None:
        self._lifeless_since: dict[UUID, datetime] = {}
        self._ended: set[UUID] = set()
        self._ended_through = clock.now()

    def queued(self, deployments: Set[UUID]) -> list[FlowRun]:
        """Their runs that are due and wait for a slot."""
        return _runs(deployments, "SCHEDULED", next_scheduled_start_time={"before_": clock.now()})

    def newly_ended(self, deployments: Set[UUID]) -> set[UUID]:
        """Those with a run that has ended since this was last asked."""
        now, since = clock.now(), {"after_": self._ended_through - OVERLAP}
        ended = _runs(deployments, "COMPLETED", "FAILED", "CRASHED", end_time=since)
        fresh = [run for run in ended if run.id not in self._ended]
        self._ended, self._ended_through = {run.id for run in ended}, now
        return deployments_of(fresh)

    def bury_strays(self, deployments: Set[UUID]) -> None:
        """A run that dies with its worker before it has taken its lease leaves no dead one to be found by."""
        now = clock.now()
        lifeless = [run for run in _runs(deployments, "PENDING", "RUNNING") if not is_alive(run.id)]
        self._lifeless_since = {run.id: self._lifeless_since.get(run.id, now) for run in lifeless}
        for run_id in (run_id for run_id, since in self._lifeless_since.items() if since < now - STARTING):
            bury(run_id)


def _runs(deployments: Set[UUID], *states: str, **conditions: object) -> list[FlowRun]:
    if not deployments:
        return []
    with get_client(sync_client=True) as client:
        among, state = {"any_": list(deployments)}, {"type": {"any_": states}}
        return list(flow_runs(client, deployment_id=among, state=state, **conditions))


def deployments_of(runs: list[FlowRun]) -> set[UUID]:
    return {run.deployment_id for run in runs if run.deployment_id}
