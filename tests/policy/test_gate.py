from datetime import UTC, datetime, timedelta

import pytest

from prefect_pulse.policy.gate import Evidence, gate
from prefect_pulse.policy.modules import ARCHITECTURE, DRIFT, GOAL_WORK, TECHNICAL
from prefect_pulse.workflow.pulse_block import RunAutomatically

NOW = datetime(2027, 3, 1, tzinfo=UTC)


@pytest.mark.parametrize(
    ("evidence", "due"),
    [
        (Evidence(), []),
        (Evidence(stale_steps=["send"], news=["a good run"]), [DRIFT, GOAL_WORK]),
        (Evidence(new_runs=True), [ARCHITECTURE]),
        (Evidence(new_runs=True, last_architecture_review=NOW - timedelta(13)), []),
        (Evidence(new_runs=True, last_architecture_review=NOW - timedelta(14)), [ARCHITECTURE]),
        (Evidence(last_architecture_review=NOW - timedelta(99)), []),
        *(
            (Evidence(**{it: 1}), [TECHNICAL])
            for it in ("bad_runs", "new_concerns", "workable_issues", "unapplied_answers")
        ),
    ],
)
def test_a_module_is_due_only_for_its_own_evidence(evidence, due):
    assert [module for module, it in gate(evidence, RunAutomatically(), None, NOW).items() if it.due] == due
