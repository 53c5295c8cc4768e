"""The rows of one day, folded into one value as they are read."""

from dataclasses import dataclass
from decimal import Decimal
from typing import TypeVar

from prefect_pulse.workflow.metric import Kind

Key = TypeVar("Key")


@dataclass(slots=True)
class DayTally:
    total: Decimal
    count: int
    seconds: float
    """The latest time of day."""
    top: Decimal
    """The first value in the file that has that time."""
    bottom: Decimal
    """The last value in the file that has that time."""

    def add(self, other: "DayTally") -> None:
        self.total += other.total
        self.count += other.count
        if other.seconds > self.seconds:
            self.seconds, self.top = other.seconds, other.top
        if other.seconds == self.seconds:
            self.bottom = other.bottom

    def value(self, kind: Kind, newest_first: bool) -> float:
        if kind == "level":
            return float(self.top if newest_first else self.bottom)
        return float(self.total / self.count if kind == "rate" else self.total)


def fold(tallies: dict[Key, DayTally], key: Key, tally: DayTally) -> None:
    if (known := tallies.setdefault(key, tally)) is not tally:
        known.add(tally)
