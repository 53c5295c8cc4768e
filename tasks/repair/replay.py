"""The proof for a harmless command: the step itself, then its untouched checks and its harmless consumers."""

import filecmp
import time
from collections.abc import Iterator
from pathlib import Path

from prefect_pulse.errors import Refused
from prefect_pulse.ledger.runs import StepResult
from prefect_pulse.policy.concerns import gist
from prefect_pulse.policy.runs import GOOD
from prefect_pulse.tasks.repair.trial import Trial, refusal
from prefect_pulse.wording import count, listing
from prefect_pulse.workflow.folder import Workflow
from prefect_pulse.workflow.paths import files_at
from prefect_pulse.workflow.plan import Step

STEADY, FLAKY = 2, 10
"""How often a step is replayed: one that fails only now and then could pass a few times by luck."""
REPEAT_FOR_SECONDS = 300


def replay(trial: Trial, is_flaky: bool) -> None:
    """Even where the fault no longer shows, a step that runs well must still do so after the patch."""
    before = _before(trial, is_flaky)
    shown = sum(map(trial.shows, before))
    if not shown:
        ended = before[-1].verdict
        trial.seen.append(f"A replay did not show the fault: the step {ended.reason or 'ran well'}.")
        if ended.status in GOOD:
            _after(trial, first=True)
        return
    wanted = FLAKY if is_flaky or shown < len(before) else STEADY
    ran = [_after(trial, first=number == 0) for number in _times(wanted)]
    trial.proof = "replay"
    trial.seen.append(f"The fault showed in {shown} of {count(len(before), 'replay')} before the patch.")
    trial.seen.append(
        f"After it, the step{' and its checks' * bool(trial.bench.step.checks)} ran well in all {len(ran)}."
    )
    trial.seen += [f"So did {listing(ran[0])}, on its output."] * bool(ran[0])
    trial.doubts += ["it is flaky, and too slow to replay often"] * (wanted == FLAKY > len(ran))


def _before(trial: Trial, is_flaky: bool) -> list[StepResult]:
    """Until it has shown twice. A step that is not known to be flaky is not asked more than twice."""
    bench, results = trial.bench, list[StepResult]()
    for _ in _times(FLAKY if is_flaky else STEADY):
        with bench.copy() as copy:
            results.append(bench.replay(bench.step, copy, trial.unpatched))
        if sum(map(trial.shows, results)) == STEADY:
            break
    return results


def _after(trial: Trial, first: bool) -> list[str]:
    """Returns the consumers that ran well on its output."""
    bench, step = trial.bench, trial.bench.step
    with bench.copy() as copy:
        result = bench.replay(step, copy, trial.patch)
        trial.require_gone(result, "the step")
        if not first:
            return []
        trial.doubts += result.obstacles
        if result.verdict.status == "quiet":
            trial.doubts.append("it found nothing, and no trial can tell that from data that was lost")
            return []
        trial.weigh_outputs(step, result.shapes)
        _require_made_afresh(trial, copy)
        return [other.id for other in _consumers(step, bench.workflow) if _consumes(trial, other, copy)]


def _require_made_afresh(trial: Trial, copy: Path) -> None:
    """An output that equals the last one may be right. It may also be the last one, served again."""
    bench = trial.bench
    names = [str(file.relative_to(copy)) for name in bench.step.outputs for file in files_at(copy / name)]
    same, _, _ = filecmp.cmpfiles(bench.base, copy, names, shallow=False)
    if not same or len(same) < len(names):
        return
    with bench.copy() as bare:
        for name in same:
            (bare / name).unlink()
        if bench.replay(bench.step, bare, trial.patch).verdict.status != "ok":
            raise Refused(f"After the patch, the step only leaves its old {listing(same)} in place.")


def _consumes(trial: Trial, consumer: Step, copy: Path) -> bool:
    bench, patch = trial.bench, trial.bench.in_force.get(consumer.id)
    if not all((copy / need).exists() for need in consumer.needs):
        return False
    result = bench.replay(consumer, copy, patch)
    if result.verdict.status == "ok":
        trial.weigh_outputs(consumer, result.shapes)
    elif result.verdict.status != "quiet":
        with bench.copy() as untouched:
            anyway = bench.replay(consumer, untouched, patch)
        if gist(anyway.verdict.reason) != gist(result.verdict.reason):
            raise refusal(f'After the patch, step "{consumer.id}" {result.verdict.reason}.', result)
        trial.doubts.append(f'step "{consumer.id}" could not be tried on its output, since it {result.verdict.reason}')
    return result.verdict.status == "ok"


def _consumers(step: Step, workflow: Workflow) -> Iterator[Step]:
    """The harmless commands that its output reaches, in the plan's order."""
    reached = [step]
    for other in workflow.plan.steps:
        is_fed = any(producer in reached for need in other.needs for producer in workflow.writers_of(need))
        if is_fed and other not in reached and other.run and workflow.is_harmless(other):
            reached.append(other)
            yield other


def _times(most: int) -> Iterator[int]:
    deadline = time.monotonic() + REPEAT_FOR_SECONDS
    return (number for number in range(most) if number == 0 or time.monotonic() < deadline)
