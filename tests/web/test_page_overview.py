import random
from contextlib import contextmanager
from datetime import timedelta

from sqlalchemy import event

from benchmarks.history import add_history
from prefect_pulse import clock
from prefect_pulse.ledger import decisions, issues, observations, runs, workflows
from prefect_pulse.ledger.database import engine
from prefect_pulse.ledger.tables import Run
from prefect_pulse.ledger.views.overview import overview
from prefect_pulse.ledger.views.status import status
from prefect_pulse.metrics.observation import Observation
from prefect_pulse.policy.actions import Option, Question
from prefect_pulse.policy.modules import TECHNICAL

SIGNUPS = {"id": "signups", "role": "primary", "target": 30}
UPTIME = {"id": "uptime", "role": "primary", "kind": "rate", "target": 95, "source": {"builtin": "success_rate"}}
SILENCE = UPTIME | {"direction": "decrease", "target": 24, "source": {"builtin": "hours_since_good_run"}}


@contextmanager
def queries():
    seen = []

    def note(_connection, _cursor, statement, *_):
        seen.append(statement)

    event.listen(engine(), "before_cursor_execute", note)
    yield seen
    event.remove(engine(), "before_cursor_execute", note)


def test_the_list_agrees_with_each_workflows_own_status(make):
    made = [make(id="daily", metrics=[SIGNUPS], soul="## Goals\n- Thirty a day.\n"), make(id="bare")]
    made += [make(id="uptime", metrics=[UPTIME]), make(id="silence", metrics=[SILENCE])]
    made += [make(id="monthly", metrics=[SIGNUPS]), make(id="off", pulse={"enabled": False})]
    add_history(made[0], 120)
    dice, today = random.Random(1), made[0].today()
    monthly = [Observation(today - timedelta(30 * ago), 50 - ago) for ago in range(-1, 12)]
    observations.replace_days("monthly", made[4].config.metric("signups"), monthly)
    for hours in range(70, 0, -1):
        at = clock.now() - timedelta(hours=hours)
        runs.start(Run(workflow_id="uptime", origin="owner", started_at=at, status=dice.choice(["ok", "ok", "failed"])))
        runs.start(Run(workflow_id="silence", origin="owner", started_at=at, status="ok" if hours > 30 else "failed"))
    issues.raise_issue("daily", TECHNICAL, "open", None, "It broke", "")
    asked = Question(kind="question", key="k", title="Well?", body="", options=[Option(id="1", label="Yes")])
    decisions.ask("bare", TECHNICAL, asked, "")

    own = [status(workflow) for workflow in made]

    assert [it.goal.state for it in own[2:5]] == ["off_track", "off_track", "on_track"]
    assert [(it.id, it.goal, it.needs_you, it.open_issues, it.next_pulse, it.last_pass_at) for it in overview()] == [
        (
            it.id,
            it.goal,
            len(it.needs_you),
            len(it.issues.open),
            it.next_pulse,
            it.last_pass and it.last_pass.started_at,
        )
        for it in own
    ]


def test_a_workflow_whose_files_cannot_be_read_is_listed_with_the_reason_and_a_forgotten_one_is_not(make):
    (make(id="broken").folder / "plan.json").write_text("{")
    workflows.forget(make(id="gone").id)

    [listed] = overview()

    assert (listed.id, listed.goal) == ("broken", None)
    assert listed.error.startswith("plan.json")


def test_two_hundred_workflows_take_as_many_queries_as_two(make):
    def count_with(numbers):
        for number in numbers:
            make(id=f"w{number}", metrics=[UPTIME if number % 2 else SIGNUPS])
        with queries() as seen:
            assert len(overview()) == numbers.stop
        return len(seen)

    assert count_with(range(2)) == count_with(range(2, 200))
