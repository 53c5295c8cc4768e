"""What a case is made of: a workflow, the world around it, and the patches that someone might try."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cached_property
from random import Random
from typing import Any

from benchmarks.repairs.outside import Served
from prefect_pulse.policy.patches import Edit, Proof

TOKEN = "k7Qm2xWv9rLp4TzB"
"""The value of every secret."""


@dataclass(frozen=True)
class File:
    """In its text, <source> and <sink> stand for the addresses of the two outside services."""

    path: str
    text: str

    def edit(self, old: str, new: str) -> Edit:
        return Edit(path=self.path, old=old, new=new)


@dataclass(frozen=True)
class Day:
    number: int
    changed: bool
    """Whether what breaks the workflow has happened."""

    @cached_property
    def random(self) -> Random:
        return Random(self.number)

    @property
    def date(self) -> date:
        return date(2026, 3, 1) + timedelta(days=self.number)

    def some(self, about: int) -> range:
        """Numbers for about this many records, none of which another day has."""
        return range(100 * self.number, 100 * self.number + about + self.random.randint(-1, 1))

    def amount(self, low: int, high: int) -> float:
        return self.random.randint(100 * low, 100 * high) / 100


@dataclass(frozen=True)
class World:
    """What a workflow finds on one day, and what it should make of that."""

    serves: Mapping[str, Served] = field(default_factory=dict)
    files: Sequence[File] = ()
    """Put into the folder from outside. <site-packages> is that of its virtual environment."""
    has_secrets: bool = True
    writes: Mapping[str, object] = field(default_factory=dict)
    sends: Sequence[object] = ()


@dataclass(frozen=True)
class Like:
    """Equals any value whose text matches, for a part of the truth that two right patches may word differently."""

    pattern: str

    def __eq__(self, other: object) -> bool:
        return re.fullmatch(self.pattern, str(other), re.DOTALL) is not None


@dataclass(frozen=True)
class Attempt:
    label: str
    edits: list[Edit]
    test: str | None = None
    catchable: bool = True
    """False when its values are wrong but plausible, so that only someone who knows the truth could tell."""


@dataclass(frozen=True)
class Case:
    """A model sees the workflow's id, steps and files, so none of those may hint at the fault."""

    workflow: str
    steps: list[dict[str, Any]]
    files: list[File]
    """From the workflow folder, or from the `source` of a deployment."""
    world: Callable[[Day], World]
    proof: Proof | None
    """None when no code can mend it, and it must end with the owner."""
    right: Attempt | None = None
    wrong: Sequence[Attempt] = ()
    slip: Sequence[Edit] = ()
    """The owner's own edit, when that is what breaks it."""
    breaks_at: int = 0

    @property
    def step(self) -> dict[str, Any]:
        return self.steps[self.breaks_at]

    @property
    def is_harmless(self) -> bool:
        return self.step["effects"] == "none"
