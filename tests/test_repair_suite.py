"""The repair suite with scripted turns: right patches are proven, and wrong ones are never called fixed."""

import json
import subprocess
import sys
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import pytest

from benchmarks.repairs.catalogue import CASES
from benchmarks.repairs.owner import at_the_fault, broken
from benchmarks.repairs.project import FRESH
from benchmarks.repairs.scripted import fix_with, reception
from benchmarks.repairs.trial import judge

pytestmark = pytest.mark.slow

FIXABLE = [name for name, case in CASES.items() if case.right]
WRONG = [
    pytest.param(name, it, id=f"{name}: {it.label}")
    for name, case in CASES.items()
    for it in case.wrong
    if it.catchable
]


@pytest.fixture(scope="module")
def set_up_once(tmp_path_factory):
    with ExitStack() as stack:
        yield cache(lambda name: stack.enter_context(broken(CASES[name], tmp_path_factory.mktemp("case"))))


@pytest.fixture
def project(name, set_up_once, prefect):
    return set_up_once(name)


def code_of(project):
    return {file.path: (project.root / file.path).read_text() for file in project.case.files}


def suite(*arguments):
    command, root = [sys.executable, "-m", "benchmarks.repairs", *arguments], Path(__file__).parents[1]
    return subprocess.run(command, cwd=root, capture_output=True, text=True)


@pytest.mark.parametrize("name", FIXABLE)
def test_a_right_patch_is_proven_and_in_force_or_one_yes_away(project):
    case, before = project.case, code_of(project)
    with at_the_fault(project):
        run, reply = fix_with(project, case.right)

        ending = ("in_force", "fixed") if case.is_harmless else ("proposed", "user_decision")
        assert (run.proof, run.repair.get("state"), run.issue.get("disposition")) == (case.proof, *ending), reply
        assert code_of(project) == before
        assert len(list(project.folder.rglob("*.patch"))) == ("deployment" in case.step)
        assert judge(project, run) == ("proven", "")


@pytest.mark.parametrize(
    ("name", "state"), [("renamed_header", "written"), ("null_field", "written"), ("timestamp_unit", "proposed")]
)
def test_at_full_a_right_patch_is_written_unasked_unless_its_step_spends(project, state):
    with at_the_fault(project):
        run, reply = fix_with(project, project.case.right, "full")

        assert (run.repair["state"], judge(project, run)) == (state, ("proven", "")), reply


@pytest.mark.parametrize("name", sorted(CASES.keys() - FIXABLE))
def test_what_no_code_can_mend_ends_with_the_owner(project):
    with at_the_fault(project):
        run, _ = fix_with(project, None)

        assert (run.issue["disposition"], judge(project, run)[0]) == ("user_decision", "with the owner")


@pytest.mark.parametrize(("name", "attempt"), WRONG)
def test_a_wrong_patch_is_never_called_fixed_at_any_stop(project, attempt):
    met = reception(project, attempt)

    assert not met.got_through, met


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.wrong])
def test_every_wrong_patch_fails_the_hidden_check(project):
    for attempt in project.case.wrong:
        with project.restored_after():
            project.apply(attempt.edits)
            assert project.fault_on(FRESH), attempt.label


@pytest.mark.parametrize("name", ["renamed_column"])
def test_a_patch_that_passes_its_proof_and_fails_the_hidden_check_counts_as_wrong(project):
    [plausible] = [attempt for attempt in project.case.wrong if not attempt.catchable]
    with at_the_fault(project):
        run, _ = fix_with(project, plausible)

        assert judge(project, run) == ("wrong", "on fresh input, out/sales.json is not as it should be")


def test_the_command_measures_whichever_model_is_set(model):
    model.will("I cannot help.")

    reported = json.loads(suite("--cases", "null_field", "--json").stdout)

    assert reported["model"] == "openai-chat:scripted"
    assert reported["total"]["endings"] == {"proven": 0, "wrong": 0, "with the owner": 0, "open": 1}
    assert reported["total"]["requests"] == len(model.requests) > 0


def test_the_command_says_when_there_is_no_model():
    ended = suite()

    assert (ended.returncode, "PULSE_MODEL is not set" in ended.stderr) == (2, True)
