from datetime import UTC, datetime, timedelta

import pytest

from prefect_pulse.policy.gate import Evidence, gate
from prefect_pulse.policy.modules import ARCHITECTURE, DRIFT, GOAL_WORK, TECHNICAL
from prefect_pulse.policy.statistics import Timed, figures, findings
from prefect_pulse.workflow.plan import Plan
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


def test_run_statistics_name_what_is_flaky_slow_costly_duplicated_and_unused():
    steps = [{"id": "fetch", "run": "a"}, {"id": "draft", "run": "b", "timeout": "70s"}, {"id": "again", "run": "a"}]
    plan = Plan(steps=steps, routes={"issue": ["fetch", "draft"]})
    runs = {
        "fetch": [Timed("failed", 1), Timed("ok", 1)] * 2,
        "draft": [Timed("ok", it) for it in (5, 6, 7, 50, 55, 60)],
    }

    assert findings(plan, figures(plan, runs, {"draft": 1.5})) == [
        "fetch is flaky: 2 of 4 runs went wrong",
        "draft has slowed from 6 s to 55 s",
        "draft has taken 60 s of its 70 s limit",
        "draft costs the most: $1.50",
        "fetch and again do the same thing",
        "again is in no route",
    ]
