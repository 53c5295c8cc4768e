"""Architecture's figures: what is slow, costly, flaky, duplicated or unused."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from prefect_pulse.policy.runs import BAD, Status
from prefect_pulse.wording import count, duration, listing
from prefect_pulse.workflow.plan import Plan

ENOUGH_RUNS = 6
WORTH_NOTICING_SECONDS = 10


class Timed(NamedTuple):
    status: Status
    seconds: float | None
    """Unknown for a run that happened elsewhere."""


@dataclass(frozen=True)
class StepFigures:
    step: str
    runs: Sequence[Timed]
    """Oldest first."""
    usd: float | None

    @property
    def bad(self) -> int:
        return sum(run.status in BAD for run in self.runs)

    @property
    def recoveries(self) -> int:
        return sum(one.status in BAD and later.status not in BAD for one, later in pairwise(self.runs))

    @property
    def seconds(self) -> list[float]:
        return [run.seconds for run in self.runs if run.status == "ok" and run.seconds is not None]

    def __str__(self) -> str:
        parts = [count(len(self.runs), "run"), f"{self.bad} bad"]
        if self.seconds:
            parts += [f"median {duration(median(self.seconds))}", f"longest {duration(max(self.seconds))}"]
        return f"{self.step}: {', '.join([*parts, f'${self.usd:.2f}'] if self.usd else parts)}"


def figures(
    plan: Plan, runs: Mapping[str, Sequence[Timed]], usd: Mapping[str | None, float | None]
) -> list[StepFigures]:
    return [StepFigures(step.id, runs.get(step.id, []), usd.get(step.id)) for step in plan.steps]


def findings(plan: Plan, steps: Sequence[StepFigures]) -> list[str]:
    found = [finding for step in steps for finding in _of_step(step, plan)]
    if costly := max((step for step in steps if step.usd), key=lambda step: step.usd or 0, default=None):
        found.append(f"{costly.step} costs the most: ${costly.usd:.2f}")
    return [*found, *_duplicated(plan), *_unused(plan)]


def _of_step(step: StepFigures, plan: Plan) -> Iterator[str]:
    if step.recoveries >= 2:
        yield f"{step.step} is flaky: {step.bad} of {count(len(step.runs), 'run')} went wrong"
    seconds, half = step.seconds, len(step.seconds) // 2
    if len(seconds) >= ENOUGH_RUNS:
        before, lately = median(seconds[:half]), median(seconds[half:])
        if lately >= max(2 * before, WORTH_NOTICING_SECONDS):
            yield f"{step.step} has slowed from {duration(before)} to {duration(lately)}"
    if seconds and max(seconds) > 0.8 * (limit := plan.step(step.step).timeout.total_seconds()):
        yield f"{step.step} has taken {duration(max(seconds))} of its {duration(limit)} limit"


def _duplicated(plan: Plan) -> Iterator[str]:
    alike = defaultdict(list)
    for step in plan.steps:
        alike[step.model_dump_json(include={"run", "prompt", "deployment", "params", "needs"})].append(step.id)
    yield from (f"{listing(names)} do the same thing" for names in alike.values() if len(names) > 1)


def _unused(plan: Plan) -> Iterator[str]:
    routed = {name for route in plan.routes.values() for name in route}
    yield from (f"{step.id} is in no route" for step in plan.steps if plan.routes and step.id not in routed)
