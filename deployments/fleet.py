"""The workflows that one service looks after, and what it remembers of each so as to leave those at rest alone."""

import logging
import os
import threading
from collections.abc import Mapping
from datetime import datetime
from uuid import UUID

from prefect.client.orchestration import get_client
from prefect.client.schemas.objects import FlowRun

from prefect_pulse import clock
from prefect_pulse.deployments import stalls
from prefect_pulse.deployments.deploy import read_all
from prefect_pulse.deployments.pruning import prune
from prefect_pulse.deployments.reconcile import look_after, reconcile, register
from prefect_pulse.deployments.rounds import Rounds
from prefect_pulse.deployments.survey import Survey, deployments_of
from prefect_pulse.ledger import activity, whereabouts
from prefect_pulse.ledger.activity import Stamp
from prefect_pulse.workflow.deployments import FlowName
from prefect_pulse.workflow.folder import OWNER_FILES


class Fleet:
    """The service's loops call this from threads of their own."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._files: Mapping[str, Stamp] = {}
        self._deployments: dict[str, set[UUID]] = {}
        """Of each workflow that is on this machine."""
        self._unpooled: dict[str, dict[FlowName, UUID]] = {}
        self._chores_at: dict[str, datetime] = {}
        self._stamps: dict[str, Stamp | None] = {}
        self._stalled: dict[str, FlowRun] = {}
        self._rounds, self._survey = Rounds(), Survey()

    def edited(self) -> list[str]:
        """Since this was last asked. A workflow that is new, moved or redeployed counts too."""
        files = {name: (folder, when, *_changed_at(folder)) for name, folder, when in whereabouts.folders()}
        with self._lock:
            before, self._files = self._files, files
            edited = [name for name, stamp in files.items() if before.get(name) != stamp]
            for name in before.keys() - files.keys():
                self._drop(name)
            for name in edited:
                self._chores_at.pop(name, None)
            self._rounds.forget(edited)
        return edited

    def take_up(self, workflow_id: str) -> bool:
        """Registers it. False if it is another machine's."""
        if not self._claim(workflow_id):
            if why := whereabouts.why_not_served(workflow_id):
                logging.getLogger(__name__).warning(why)
            with self._lock:
                self._drop(workflow_id)
            return False
        with self._lock:
            self._deployments.setdefault(workflow_id, set())  # If registering fails, the next round tries again.
        with get_client(sync_client=True) as client:
            deployed = read_all(client, register(workflow_id))
        with self._lock:
            self._deployments[workflow_id] = {it.id for it in deployed.values()}
            self._unpooled[workflow_id] = {flow: it.id for flow, it in deployed.items() if not it.work_pool_name}
        return True

    def to_run(self, *flows: FlowName) -> set[UUID]:
        """The deployments of these flows that no work pool has."""
        with self._lock:
            return {deployed[flow] for deployed in self._unpooled.values() for flow in flows if flow in deployed}

    def to_reconcile(self) -> list[str]:
        stamps = activity.stamps()
        with self._lock:
            here, watched = set(self._deployments), self._rounds.watched
        queued, ended = self._survey.queued(self._all_deployments()), self._survey.newly_ended(watched)
        with self._lock:
            self._stamps = {name: stamp for name, stamp in stamps.items() if name in here}
            before, self._stalled = self._stalled, stalls.stalled(queued, self._deployments, clock.now())
            self._rounds.forget(before.keys() ^ self._stalled.keys())
            return self._rounds.choose(self._stamps, deployments_of(queued), ended, clock.now())

    def reconcile(self, workflow_id: str) -> None:
        files = self._files.get(workflow_id)
        try:
            is_here = self.take_up(workflow_id)
        except Exception:
            reconcile(workflow_id)  # The deployments that it has already can still be run.
            raise
        if is_here:
            stalls.report(workflow_id, self._stalled.get(workflow_id))
        ahead = reconcile(workflow_id) if is_here else None
        with self._lock:
            if ahead and files == self._files.get(workflow_id):
                self._rounds.looked(workflow_id, self._stamps[workflow_id], ahead)

    def with_chores(self) -> list[str]:
        now = clock.now()
        with self._lock:
            return [name for name in self._deployments if self._chores_at.get(name, now) <= now]

    def do_chores(self, workflow_id: str) -> None:
        self._chores_at[workflow_id] = look_after(workflow_id)

    def bury_strays(self) -> None:
        self._survey.bury_strays(self._all_deployments())

    def prune(self) -> None:
        prune({*self._deployments, *whereabouts.forgotten()}, self._all_deployments())

    def _claim(self, workflow_id: str) -> bool:
        try:
            return whereabouts.claim(workflow_id)
        except Exception:
            with self._lock:  # No round looks at one that was never claimed, so it counts as edited again.
                self._files = {**self._files, workflow_id: ()}
            raise

    def _all_deployments(self) -> set[UUID]:
        with self._lock:
            return set().union(*self._deployments.values())

    def _drop(self, workflow_id: str) -> None:
        self._deployments.pop(workflow_id, None)
        self._unpooled.pop(workflow_id, None)
        self._rounds.forget([workflow_id])


def _changed_at(folder: str) -> list[int | None]:
    return [_changed(f"{folder}/{name}") for name in OWNER_FILES]


def _changed(path: str) -> int | None:
    try:
        return os.stat(path).st_ctime_ns  # noqa: PTH116  Making a Path takes longer than the call does.
    except OSError:
        return None
