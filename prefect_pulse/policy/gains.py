"""Whether an approved change brought the gain that was expected of it. In every measure, less is better."""

from collections.abc import Sequence
from math import comb
from statistics import fmean, median
from typing import Literal

from prefect_pulse.policy.runs import BAD, Status
from prefect_pulse.policy.statistics import ENOUGH_RUNS, LATELY_FOR_A_SHARE, Measure, StepFigures

GainVerdict = Literal["met", "partly", "none", "worse"]

NOISE = 0.2
"""A figure that has moved by less than this share of itself has not moved."""
NEW_FACTS = 1.5
"""A figure that has grown by this factor is worth another look, and lifts a no."""
BY_CHANCE = 0.05


def judge(measure: Measure, before: float, expected: float, later: StepFigures) -> tuple[GainVerdict, float] | None:
    """None until there are enough later runs."""
    if (after := _figure(measure, before, later)) is None:
        return None
    if before - after >= 0.9 * (before - expected):
        return "met", after
    if before - after >= NOISE * before:
        return "partly", after
    is_worse = _is_unlikely(later.bad, len(later.runs), before) if measure == "bad_share" else True
    return "worse" if is_worse and after - before > NOISE * before else "none", after


def fails_more(earlier: Sequence[Status], later: Sequence[Status]) -> bool:
    """Whether more runs go wrong than chance would explain. A clean past is not taken to mean that none ever would."""
    rate = (sum(it in BAD for it in earlier) + 1) / (len(earlier) + 2)
    return _is_unlikely(sum(it in BAD for it in later), len(later), rate)


def _figure(measure: Measure, before: float, later: StepFigures) -> float | None:
    match measure:
        case "seconds":
            return median(later.seconds) if len(later.seconds) >= ENOUGH_RUNS else None
        case "usd":
            return later.usd / len(later.runs) if len(later.runs) >= ENOUGH_RUNS else None
        case "bad_share":
            runs = len(later.runs)
            # So many that, with no gain, they would hardly all have gone well.
            is_enough = runs >= LATELY_FOR_A_SHARE or (runs >= ENOUGH_RUNS and (1 - before) ** runs < BY_CHANCE)
            return fmean(run.status in BAD for run in later.runs) if is_enough else None


def _is_unlikely(bad: int, runs: int, rate: float) -> bool:
    chance = sum(comb(runs, it) * rate**it * (1 - rate) ** (runs - it) for it in range(bad, runs + 1))
    return bad >= 2 and chance < BY_CHANCE
