"""How a metric differs across its labels and weekdays, beyond what chance and its own drift explain."""

from collections.abc import Iterator, Sequence
from datetime import date

from prefect_pulse.metrics.breakdown_report import ALPHA, DAYS, Breakdown, Difference
from prefect_pulse.metrics.contrasts import Contrast, Dimension
from prefect_pulse.metrics.dimensions import dimensions
from prefect_pulse.metrics.observation import Observation
from prefect_pulse.metrics.series import daily
from prefect_pulse.wording import one_line
from prefect_pulse.workflow.metric import Metric

_MAX_LABEL = 40


def break_down(metric: Metric, observations: Sequence[Observation]) -> Breakdown:
    latest = max((observation.day for observation in observations), default=date.min)
    recent = [observation for observation in observations if (latest - observation.day).days < DAYS]
    totals = daily(recent, metric.kind)
    tested = [(dimension, _contrasts(dimension)) for dimension in dimensions(recent, totals, metric.kind)]
    comparisons = sum(len(_distinct(dimension, contrasts)) for dimension, contrasts in tested)
    named = [
        (contrast.weakness, _difference(dimension, contrast, comparisons))
        for dimension, contrasts in tested
        for contrast in _survivors(dimension, _distinct(dimension, contrasts), comparisons)
    ]
    return Breakdown(
        title=one_line(metric.title, 80),
        kind=metric.kind,
        days=len(totals),
        comparisons=comparisons,
        differences=[difference for _, difference in sorted(named, key=lambda pair: pair[0])],
        groups=[_difference(dimension, each, comparisons) for dimension, contrasts in tested for each in contrasts],
    )


def _contrasts(dimension: Dimension) -> list[Contrast]:
    return [contrast for group in range(len(dimension.groups)) if (contrast := dimension.contrast(group))]


def _distinct(dimension: Dimension, contrasts: Sequence[Contrast]) -> Sequence[Contrast]:
    """Two groups make one comparison, and the higher speaks for both."""
    return sorted(contrasts, key=lambda contrast: -contrast.lean)[:1] if dimension.is_pair else contrasts


def _survivors(dimension: Dimension, contrasts: Sequence[Contrast], comparisons: int) -> Iterator[Contrast]:
    """One high group makes every other look low, so each must also differ once the stronger ones are left out."""
    named: list[int] = []
    for contrast in sorted(contrasts, key=lambda contrast: contrast.weakness):
        if contrast.p * comparisons > ALPHA:
            return
        alone = dimension.contrast(contrast.group, without=named) if named else contrast
        if alone and alone.p * comparisons <= ALPHA and alone.lean * (contrast.typical - contrast.rest) > 0:
            named.append(contrast.group)
            yield contrast


def _difference(dimension: Dimension, contrast: Contrast, comparisons: int) -> Difference:
    return Difference(
        dimension=one_line(dimension.name, _MAX_LABEL),
        group=one_line(dimension.groups[contrast.group], _MAX_LABEL),
        typical=contrast.typical,
        rest=contrast.rest,
        days=contrast.days,
        p=min(1, contrast.p * comparisons),
    )
