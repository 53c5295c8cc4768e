"""A metric's observations as one value a day."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date
from math import fsum
from statistics import fmean

from prefect_pulse.metrics.observation import Observation
from prefect_pulse.workflow.metric import Kind


def daily(observations: Iterable[Observation], kind: Kind) -> dict[date, float]:
    """Each day's value, in order. An unlabelled value is the day's total; without one, the labelled ones make it."""
    totals: dict[date, float] = {}
    parts: defaultdict[date, list[float]] = defaultdict(list)
    for day, value, labels in observations:
        if labels:
            parts[day].append(value)
        else:
            totals[day] = value
    combine = fmean if kind == "rate" else fsum
    return dict(sorted(({day: combine(values) for day, values in parts.items()} | totals).items()))
