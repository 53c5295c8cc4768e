"""Whether a patch mends a fault. `fixed` is something that code saw, never something that a model said."""

from dataclasses import dataclass

from prefect_pulse.errors import Refused
from prefect_pulse.policy.faults import Fault
from prefect_pulse.policy.guesses import defaults, guesses
from prefect_pulse.policy.patches import Patch
from prefect_pulse.policy.shortcuts import SKIPS, shortcuts
from prefect_pulse.tasks.repair.bench import Bench
from prefect_pulse.tasks.repair.regression import own_tests, regression
from prefect_pulse.tasks.repair.replay import replay
from prefect_pulse.tasks.repair.trial import Trial
from prefect_pulse.tasks.repair.verify import verify
from prefect_pulse.tasks.sandbox.isolation import why_unavailable


@dataclass(frozen=True)
class Claim:
    fault: Fault
    patch: Patch
    test: str | None
    is_flaky: bool
    may_be_untested: bool


def prove(claim: Claim, bench: Bench) -> Trial:
    """The first proof that meets the logged fault decides. Raises Refused, with what was seen, if the patch fails."""
    trial, step = Trial(bench, claim.fault, claim.patch), bench.step
    texts = claim.patch.before(bench.root), claim.patch.after(bench.root)
    trial.weigh(shortcuts(*texts))
    trial.doubts += guesses(*texts)
    trial.skips = SKIPS in trial.doubts
    if no_sandbox := why_unavailable():
        trial.seen.append(f"It was not tried. {no_sandbox}")
        return trial
    if step.run and bench.workflow.is_harmless(step):
        replay(trial, claim.is_flaky)
    if not trial.proof:
        _prove_without_a_replay(trial, claim)
    trial.doubts += [] if trial.compared_fields and trial.proof == "replay" else defaults(*texts)
    return trial


def _prove_without_a_replay(trial: Trial, claim: Claim) -> None:
    step = trial.bench.step
    if step.verify:
        verify(trial, step.verify)
    if not trial.proof and claim.test:
        regression(trial, claim.test)
    if not (trial.proof or claim.may_be_untested):
        raise Refused(" ".join([*trial.seen, "Give a test that shows the fault. If none can, set untested."]))
    own_tests(trial)
