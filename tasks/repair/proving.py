"""Whether a patch mends a fault. `fixed` is something that code saw, never something that a model said."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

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
from prefect_pulse.workflow.scripts import code_files, source_of

_MOST_LOOKED_AT = 2000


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
    if trial.proof:
        trial.doubts += _why_not_from_a_copy(trial)
        return trial
    if step.verify:
        verify(trial, step.verify)
    if not trial.proof and claim.test:
        regression(trial, claim.test)
    if not (trial.proof or claim.may_be_untested):
        raise Refused(" ".join([*trial.seen, "Give a test that shows the fault. If none can, set untested."]))
    own_tests(trial)
    trial.doubts += defaults(*texts)
    return trial


def _why_not_from_a_copy(trial: Trial) -> Iterator[str]:
    """A repair in force runs in a clean copy. What that copy lacks could change the result and raise no error."""
    workflow, step, secrets = trial.bench.workflow, trial.bench.step, trial.bench.secrets
    folder, privacy = workflow.folder, trial.bench.code.privacy
    own = step.model_copy(update={"checks": [], "verify": None})
    code = "\n".join([step.run or "", *(source_of(folder / name) for name in code_files(own, folder))])
    nearby = list(islice((it for depth in ("*", "*/*") for it in folder.glob(depth) if it.is_file()), _MOST_LOOKED_AT))
    read = [folder / name for name in (*step.needs, *step.outputs)]
    read += [file for file in nearby if re.search(rf"(?<![\w.]){re.escape(file.name)}\b", code)]
    read += [folder / ".env"] * ("dotenv" in code and (folder / ".env").exists())
    if private := next(filter(privacy.is_private, read), None):
        yield f"it uses {private.relative_to(folder)}, which is private and so not in the sandbox"
    copies = {file: trial.bench.base / file.relative_to(folder) for file in read if file.is_file()}
    is_blanked = any(copy.is_file() and source_of(copy) != source_of(file) for file, copy in copies.items())
    if is_blanked or secrets.redact(code) != code:
        yield "its files hold something like a credential, which is blanked in the sandbox"
