from datetime import UTC, datetime, timedelta

import pytest

from prefect_pulse.policy.gate import NewEvidence, gate
from prefect_pulse.policy.modules import ARCHITECTURE, DRIFT, GOAL_WORK, TECHNICAL
from prefect_pulse.workflow.pulse_block import RunAutomatically

NOW = datetime(2027, 3, 1, tzinfo=UTC)


@pytest.mark.parametrize(
    ("evidence", "due"),
    [
        (NewEvidence(), []),
        (NewEvidence(stale_steps=["send"], news=["a good run"]), [DRIFT, GOAL_WORK]),
        (NewEvidence(new_runs=True), [ARCHITECTURE]),
        (NewEvidence(new_runs=True, last_architecture_review=NOW - timedelta(13)), []),
        (NewEvidence(new_runs=True, last_architecture_review=NOW - timedelta(14)), [ARCHITECTURE]),
        (NewEvidence(last_architecture_review=NOW - timedelta(99)), []),
        *(
            (NewEvidence(**{it: 1}), [TECHNICAL])
            for it in ("bad_runs", "new_concerns", "workable_issues", "unapplied_answers")
        ),
    ],
)
def test_a_module_is_due_only_for_its_own_evidence(evidence, due):
    assert [module for module, it in gate(evidence, RunAutomatically(), None, NOW).items() if it.due] == due
