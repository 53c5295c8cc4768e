from datetime import date
from typing import NamedTuple

Labels = tuple[tuple[str, str], ...]
"""Pairs such as ("topic", "python"), sorted by name."""


class Observation(NamedTuple):
    """One value of a metric: at most one for each day and set of labels."""

    day: date
    value: float
    labels: Labels = ()
