"""Architecture's figures: what is slow, costly, flaky, duplicated or unused."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean, median
from typing import Literal, NamedTuple

from prefect_pulse.policy.runs import BAD, Status
from prefect_pulse.wording import count, duration, listing
from prefect_pulse.workflow.plan import Plan

Measure = Literal["seconds", "bad_share", "usd"]
MEASURES: tuple[Measure, ...] = ("seconds", "bad_share", "usd")

ENOUGH_RUNS = 6
WORTH_NOTICING_SECONDS = 10
WORTH_SAVING_SECONDS = 60
WORTH_SAVING_USD = 1
MOST_OF_A_ROUTE = 0.7
LATELY, LATELY_FOR_A_SHARE = 5, 30
"""The runs that say how a step does now. A share needs more of them than a time or a cost."""


class Timed(NamedTuple):
    status: Status
    seconds: float | None
    """Unknown for a run that happened elsewhere."""
    usd: float | None = None


@dataclass(frozen=True)
class StepFigures:
    step: str
    runs: Sequence[Timed]
    """Oldest first."""

    @property
    def bad(self) -> int:
        return sum(run.status in BAD for run in self.runs)

    @property
    def recoveries(self) -> int:
        return sum(one.status in BAD and later.status not in BAD for one, later in pairwise(self.runs))

    @property
    def seconds(self) -> list[float]:
        return [run.seconds for run in self.runs if run.status == "ok" and run.seconds is not None]

    @property
    def usd(self) -> float:
        return sum(run.usd or 0 for run in self.runs)

    def lately(self, measure: Measure) -> float | None:
        """None until there are enough runs to say."""
        if len(self.seconds if measure == "seconds" else self.runs) < ENOUGH_RUNS:
            return None
        match measure:
            case "seconds":
                return median(self.seconds[-LATELY:])
            case "usd":
                return fmean(run.usd or 0 for run in self.runs[-LATELY:])
            case "bad_share":
                return fmean(run.status in BAD for run in self.runs[-LATELY_FOR_A_SHARE:])

    def __str__(self) -> str:
        parts = [count(len(self.runs), "run"), f"{self.bad} bad"]
        if self.seconds:
            parts += [f"median {duration(median(self.seconds))}", f"longest {duration(max(self.seconds))}"]
        return f"{self.step}: {', '.join([*parts, f'${self.usd:.2f}'] if self.usd else parts)}"


@dataclass(frozen=True)
class Finding:
    kind: str
    step: str
    text: str
    measure: Measure = "seconds"
    """The one that mending it would improve."""

    @property
    def key(self) -> str:
        return f"{self.step}/{self.kind}"


def amount(measure: Measure, value: float) -> str:
    match measure:
        case "seconds":
            return f"{duration(value)} a run"
        case "usd":
            return f"${value:.{2 if value >= 0.1 else 4}f} a run"
        case "bad_share":
            return f"{value:.0%} bad runs"


def figures(plan: Plan, runs: Mapping[str, Sequence[Timed]]) -> dict[str, StepFigures]:
    return {step.id: StepFigures(step.id, runs.get(step.id, [])) for step in plan.steps}


def in_use(plan: Plan) -> set[str]:
    """The steps that a run of some route takes."""
    return {step.id for step in plan.steps if not plan.routes} | {it for route in plan.routes.values() for it in route}


def findings(plan: Plan, steps: Mapping[str, StepFigures], unneeded: Collection[str] = ()) -> list[Finding]:
    """`unneeded` are the outputs that nothing else in the workflow names."""
    orders = plan.routes or {"": list(steps)}
    found = [
        *(it for step in plan.steps for it in _of_step(steps[step.id], step.timeout.total_seconds())),
        *(it for route, names in orders.items() for it in _slowest(route, [steps[it] for it in names if it in steps])),
        *_costliest(steps.values()),
        *_duplicated(plan),
        *_unused(plan, orders.values(), unneeded),
    ]
    return list({finding.key: finding for finding in found}.values())


def _of_step(figures: StepFigures, limit: float) -> Iterator[Finding]:
    step, seconds, half = figures.step, figures.seconds, len(figures.seconds) // 2
    if figures.recoveries >= 2:
        text = f"{step} is flaky: {figures.bad} of {count(len(figures.runs), 'run')} went wrong"
        yield Finding("flaky", step, text, "bad_share")
    if len(seconds) >= ENOUGH_RUNS:
        before, lately = median(seconds[:half]), median(seconds[half:])
        if lately >= max(2 * before, WORTH_NOTICING_SECONDS):
            yield Finding("slowed", step, f"{step} has slowed from {duration(before)} to {duration(lately)}")
    if seconds and max(seconds) > 0.8 * limit:
        yield Finding("limit", step, f"{step} has taken {duration(max(seconds))} of its {duration(limit)} limit")


def _slowest(route: str, steps: Sequence[StepFigures]) -> Iterator[Finding]:
    times = {step.step: seconds for step in steps if (seconds := step.lately("seconds")) is not None}
    whole, where = sum(times.values()), f'route "{route}"' if route else "a run"
    for step, seconds in times.items() if len(times) > 1 else ():
        if seconds >= max(MOST_OF_A_ROUTE * whole, WORTH_SAVING_SECONDS):
            yield Finding("slowest", step, f"{step} takes {duration(seconds)}, {seconds / whole:.0%} of {where}")


def _costliest(steps: Collection[StepFigures]) -> Iterator[Finding]:
    if (step := max(steps, key=lambda step: step.usd, default=None)) and step.usd >= WORTH_SAVING_USD:
        yield Finding("costly", step.step, f"{step.step} costs the most: ${step.usd:.2f}", "usd")


def _duplicated(plan: Plan) -> Iterator[Finding]:
    alike = defaultdict(list)
    for step in plan.steps:
        alike[step.model_dump_json(include={"run", "prompt", "deployment", "params", "needs"})].append(step.id)
    for names in (names for names in alike.values() if len(names) > 1):
        yield Finding("duplicated", names[-1], f"{listing(names)} do the same thing")


def _unused(plan: Plan, orders: Collection[list[str]], unneeded: Collection[str]) -> Iterator[Finding]:
    """What a route ends with is its product, and a step with effects is not run for its outputs."""
    routed, last = in_use(plan), {name for order in orders for name in order[-1:]}
    for step in plan.steps:
        idle = [output for output in step.outputs if output in unneeded]
        if step.id not in routed:
            yield Finding("unrouted", step.id, f"{step.id} is in no route")
        elif idle and step.effects == "none" and step.id not in last:
            yield Finding("unused", step.id, f"{step.id} writes {listing(idle)}, which nothing in the workflow uses")
