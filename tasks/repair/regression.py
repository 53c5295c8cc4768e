"""The proof for the rest: a test that fails with the logged error, with the project's own tests still passing.

These trials have no network at all, so a step that sends something cannot do so, whatever the test calls.
"""

import re
from pathlib import Path

from prefect_pulse.errors import Refused
from prefect_pulse.ledger.runs import StepResult
from prefect_pulse.policy.patchable import is_test
from prefect_pulse.policy.patches import Patch
from prefect_pulse.policy.shortcuts import asserts_something
from prefect_pulse.tasks.repair.trial import Trial, refusal
from prefect_pulse.tasks.sandbox.clean_copy import stamps
from prefect_pulse.wording import listing

TEST = "pulse_regression.py"

_REPORT = ".pulse-tests.txt"
_PASSED = re.compile(r"^PASSED (\S+)|^(\w+ \(\S+\))(?:\n.*)? \.\.\. ok$", re.MULTILINE)


def regression(trial: Trial, test: str) -> None:
    if trial.fault.error is None:
        raise Refused("The step logged no error for a test to show. Offer the patch as untested.")
    if not asserts_something(test):
        raise Refused("The test must be valid Python, and assert what the code should give.")
    before = _run(trial, test, trial.unpatched)
    if before.verdict.status == "ok" or not trial.shows(before):
        raise refusal(f"Before the patch, the test must fail and show the logged error: {trial.fault.error}", before)
    emptied = {name: b"" for name, version in trial.patch.base.items() if version}
    if trial.shows(without := _run(trial, test, None, emptied)):
        raise refusal(
            "The test shows the error even when the patched files are empty, so it does not test them.", without
        )
    trial.require_gone(_run(trial, test, trial.patch), "the test")
    trial.proof = "regression"
    trial.seen.append("A regression test failed with the logged error before the patch, and passed after it.")


def own_tests(trial: Trial) -> None:
    """Those that pass before the patch pass after it. Others may need a secret or the network."""
    bench = trial.bench
    if not any(is_test(name) and name.endswith(".py") for name in stamps(bench.base)):
        return
    with bench.copy(trial.unpatched) as copy:
        before = _passing(trial, copy)[0]
    with bench.copy(trial.patch) as copy:
        after, result = _passing(trial, copy)
    if broken := sorted(before - after):
        raise refusal(
            f"After the patch, the project's own {listing(broken)} no longer pass. Keep the old form too.", result
        )
    if before:
        trial.seen.append(f"Of the project's own tests, the {len(before)} that passed before passed after.")
    else:
        trial.doubts.append("none of the project's own tests passes in the sandbox, so they say nothing about it")


def _run(trial: Trial, test: str, patch: Patch | None, more: dict[str, bytes] | None = None) -> StepResult:
    with trial.bench.copy(patch, more) as copy:
        (copy / TEST).write_text(test, encoding="utf-8", errors="replace")
        return trial.bench.run(trial.bench.python(TEST), copy, online=False)


def _passing(trial: Trial, copy: Path) -> tuple[set[str], StepResult]:
    """The report goes to a file, since only the two ends of a command's output are kept."""
    python = trial.bench.python
    start = "tests" if (copy / "tests").is_dir() and not (copy / "tests/__init__.py").exists() else "."
    suite = (
        f"if {python('-m pytest --version')}; then {python('-m pytest -q -rpf --tb=short -p no:cacheprovider')}; "
        f"else {python(f'-m unittest discover -b -v -s {start}')}; fi"
    )
    result = trial.bench.run(
        f"{{ {suite}; }} >{_REPORT} 2>&1; grep -v -e ^PASSED -e ' ok$' {_REPORT}", copy, online=False
    )
    report = (copy / _REPORT).read_text(errors="replace") if _REPORT in stamps(copy) else ""
    return {"".join(names) for names in _PASSED.findall(report)}, result
