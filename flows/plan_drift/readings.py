"""Edited steps that a model reads against their neighbours, and the mismatches that it has found."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache

from pydantic import BaseModel

from prefect_pulse.flows.review import Review
from prefect_pulse.ledger import marks
from prefect_pulse.policy.drift import HandOver, hand_overs
from prefect_pulse.tasks.inspection import Inspection, fingerprint
from prefect_pulse.workflow.folder import Workflow, digest

_MISMATCH = "drift/mismatch/"


class Mismatch(BaseModel):
    basis: str
    """That of the reading which found it."""
    detail: str


@dataclass(frozen=True)
class Reading:
    step: str
    mark: str
    hand_overs: list[HandOver]
    basis: str
    """Changes when the step or a neighbour is edited."""
    earlier: Mismatch | None

    @property
    def neighbours(self) -> list[str]:
        """Its consumers first."""
        names = [*(it.reader for it in self.hand_overs), *(it.writer for it in self.hand_overs)]
        return [name for name in dict.fromkeys(names) if name != self.step]

    @property
    def is_settled(self) -> bool:
        """Another reading would see just what the last one did."""
        return self.earlier is not None and self.earlier.basis == self.basis


@dataclass(kw_only=True)
class DriftReview(Review):
    unread: dict[str, Reading]
    """The steps of the brief that have no verdict yet."""


def readings(workflow: Workflow, found: Inspection) -> list[Reading]:
    """One for each edited step that has something to be read against."""
    of_step = defaultdict(list)
    for it in hand_overs(workflow) if found.edited else ():
        of_step[it.writer].append(it)
        of_step[it.reader].append(it)
    earlier = {step: Mismatch.model_validate_json(text) for step, text in marks.under(workflow.id, _MISMATCH).items()}
    print_of = cache(lambda name: fingerprint(workflow, workflow.plan.step(name)))

    def basis(step: str) -> str:
        names = {name for it in of_step[step] for name in (it.writer, it.reader)}
        return digest(" ".join(map(print_of, sorted(names))))

    return [
        Reading(step, found.marks[step], of_step[step], basis(step), earlier.get(step))
        for step in found.edited
        if of_step[step]
    ]


def remember(workflow_id: str, step: str, mismatch: Mismatch) -> None:
    marks.advance(workflow_id, _MISMATCH + step, mismatch.model_dump_json())


def forget_all_but(workflow_id: str, steps: Collection[str | None]) -> None:
    marks.keep_only(workflow_id, _MISMATCH, (f"{_MISMATCH}{step}" for step in steps))
