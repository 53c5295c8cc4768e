"""The metrics that Pulse takes from a workflow's own runs."""

from bisect import bisect_right
from collections.abc import Sequence
from datetime import datetime, time, timedelta
from itertools import accumulate

from prefect_pulse.metrics.observation import Observation
from prefect_pulse.workflow.metric import BuiltInSource

RUNS_IN_A_RATE = 20


def built_in(source: BuiltInSource, runs: Sequence[tuple[datetime, bool]], now: datetime) -> list[Observation]:
    """The value at the end of each day since the first of `runs`, and now. Days are those of `now`'s time zone."""
    if not runs:
        return []
    starts = [at for at, _ in runs]
    last_good = list(accumulate(runs, lambda last, run: run[0] if run[1] else last, initial=starts[0]))
    first = starts[0].astimezone(now.tzinfo).date()
    observations = []
    for day in (first + timedelta(days) for days in range((now.date() - first).days + 1)):
        at = min(now, datetime.combine(day, time.max, now.tzinfo))
        so_far = max(1, bisect_right(starts, at))
        if source.builtin == "success_rate":
            latest = [good for _, good in runs[max(0, so_far - RUNS_IN_A_RATE) : so_far]]
            observations.append(Observation(day, 100 * sum(latest) / len(latest)))
        else:
            observations.append(Observation(day, round((at.timestamp() - last_good[so_far].timestamp()) / 3600, 1)))
    return observations
