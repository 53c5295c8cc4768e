"""The proof that the owner provides: a `verify` command, which tries the step with no effect on the world."""

from prefect_pulse.errors import Refused
from prefect_pulse.policy.runs import GOOD
from prefect_pulse.tasks.repair.trial import Trial
from prefect_pulse.tasks.steps import outputs


def verify(trial: Trial, command: str) -> None:
    """Even where it does not show the fault, one that passes must still do so after the patch."""
    bench, step = trial.bench, trial.bench.step
    with bench.copy(trial.unpatched) as copy:
        before = bench.run(command, copy, online=True)
    if not trial.shows(before):
        trial.seen.append(f"`{command}` did not show the fault: it {before.verdict.reason or 'passed'}.")
        if before.verdict.status not in GOOD:
            return
    _require_the_same_path(trial, command)
    with bench.copy(trial.patch) as copy:
        earlier = outputs.Before(copy, step.outputs)
        after = bench.run(command, copy, online=True)
        trial.require_gone(after, f"`{command}`")
        trial.weigh_outputs(step, earlier.shapes(bench.workflow, bench.secrets))
    if trial.shows(before):
        trial.proof = "verify"
        trial.seen.append(f"`{command}` showed the fault before the patch, and passed after it.")


def _require_the_same_path(trial: Trial, command: str) -> None:
    """A patch that tells a dry run from a real one could pass the one, and leave the other broken."""
    own = set(command.split()) - set((trial.bench.step.run or "").split())
    flags = {word.strip("-").partition("=")[0] for word in own if word.startswith("-") or "=" in word}
    spellings = {spelling for flag in flags if len(flag) > 3 for spelling in (flag, flag.replace("-", "_"))}
    for edit in trial.patch.edits:
        if any(edit.new.count(word) > edit.old.count(word) for word in spellings):
            raise Refused(f"The patch changes what `{command}` alone does, so that would prove nothing.")
