"""Which workflows a round of reconcile looks at. Looking at each, every time, would make an idle fleet a busy one."""

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field
from datetime import datetime
from uuid import UUID

from prefect_pulse.ledger.activity import Stamp

IN_TURN = 2
"""So many that are at rest are looked at too, for what leaves no trace, such as a deployment deleted in the UI."""


@dataclass
class Ahead:
    """What a look at a workflow foresees. Short of these, it needs no other while the ledger has nothing new."""

    times: list[tuple[datetime, UUID | None]] = field(default_factory=list)
    """When something falls due, and the deployment whose flow run would see to it."""
    watched: set[UUID] = field(default_factory=set)


class Rounds:
    def __init__(self) -> None:
        self._looks: dict[str, tuple[Stamp | None, Ahead]] = {}
        """The oldest first."""

    @property
    def watched(self) -> set[UUID]:
        return {deployment for _, ahead in self._looks.values() for deployment in ahead.watched}

    def choose(
        self, stamps: Mapping[str, Stamp | None], queued: Set[UUID], ended: Set[UUID], now: datetime
    ) -> list[str]:
        """`queued` are the deployments with a run waiting for a slot, and `ended` those with one just over."""

        def is_at_rest(workflow_id: str) -> bool:
            stamp, ahead = self._looks[workflow_id]
            is_due = any(at <= now and deployment not in queued for at, deployment in ahead.times)
            return stamp is not None and stamp == stamps[workflow_id] and not is_due and not ahead.watched & ended

        at_rest = [name for name in self._looks if name in stamps and is_at_rest(name)]
        passed_over = set(at_rest[IN_TURN:])
        chosen = [name for name in stamps if name not in passed_over]
        self.forget(chosen)  # So a look that fails is made again.
        return chosen

    def looked(self, workflow_id: str, stamp: Stamp | None, ahead: Ahead) -> None:
        """`stamp` is from before the look, so that nothing is missed that happened during it."""
        self._looks[workflow_id] = stamp, ahead

    def forget(self, workflow_ids: Iterable[str]) -> None:
        for workflow_id in workflow_ids:
            self._looks.pop(workflow_id, None)
