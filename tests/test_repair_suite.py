"""The repair suite: its cases are sound without Pulse."""

import pytest

from benchmarks.repairs.catalogue import CASES
from benchmarks.repairs.project import BROKEN, FRESH, HEALTHY, project_of

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", CASES)
def test_a_case_breaks_and_only_its_right_patch_passes_the_hidden_check(name, tmp_path):
    case = CASES[name]
    with project_of(case, tmp_path) as project:
        assert project.fault_on(HEALTHY[-1]) is None
        assert project.fault_on(BROKEN)
        for attempt in filter(None, [case.right, *case.wrong]):
            with project.restored_after():
                project.apply(attempt.edits)
                fault = project.fault_on(FRESH)
            assert (fault is None) == (attempt is case.right), f"{attempt.label}: {fault}"
