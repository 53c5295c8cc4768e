import json
import shutil
from datetime import timedelta
from uuid import uuid4

import pytest
import time_machine
from sqlmodel import select

from prefect_pulse import clock
from prefect_pulse.deployments.reconcile import look_after, reconcile, register
from prefect_pulse.flows.workflow_run import workflow_run
from prefect_pulse.ledger import decisions, events, fixes, marks, outbox, schedules, timer, workflows
from prefect_pulse.ledger.database import reading
from prefect_pulse.ledger.tables import Issue, Notice, Pass, Run, Value
from prefect_pulse.policy.actions import Option, Question
from prefect_pulse.policy.modules import TECHNICAL
from prefect_pulse.tasks.prefect_api import flow_runs
from tests.scripted_model import call

DAY = timedelta(days=1)
MIDNIGHT = clock.now().replace(hour=0, minute=0, second=0, microsecond=0) - 20 * DAY
DAILY = {"id": "daily", "cron": "0 7 * * *"}
WRITE = {"id": "write", "run": "echo x >> out.txt", "outputs": ["out.txt"], "effects": "none"}


def at(**since_midnight):
    return time_machine.travel(MIDNIGHT + timedelta(**since_midnight))


def rows(table, **conditions):
    with reading() as session:
        return session.exec(select(table).filter_by(**conditions)).all()


def first_seen(workflow):
    with at():
        timer.next_pulse(workflow.id, workflow.config.pulse.schedule)
        for schedule in workflow.config.schedules:
            schedules.due(workflow, schedule, clock.now())
    return workflow


def fire(workflow, **since_midnight):
    with at(**since_midnight):
        return workflow_run(workflow.id, schedule=workflow.config.schedules[0].id, return_state=True)


def backups(home):
    return list(home.glob("backups/*/*.tar.gz"))


def test_a_schedule_that_names_a_missing_route_fails_and_never_falls_back(make, prefect):
    news = first_seen(make([WRITE], routes={"issue": ["write"]}, schedules=[DAILY | {"route": "isue"}]))

    assert fire(news, hours=7).is_failed()

    assert not (news.folder / "out.txt").exists()
    [alarm] = outbox.alarms(news.id)
    assert 'The schedule "daily" cannot run. plan.json: there is no route "isue".' in alarm.title
    schedules.forget_removed(news)
    assert len(outbox.alarms(news.id)) == 1
    (news.folder / "workflow.json").write_text(json.dumps({"id": news.id}))
    schedules.forget_removed(workflows.open_by_id(news.id))
    assert outbox.alarms(news.id) == []


@pytest.mark.parametrize(("mode", "follows"), [("off", False), ("basic", True)])
def test_only_the_basic_mode_backs_up_publishes_and_notifies(make, prefect, home, tmp_path, mode, follows):
    once = WRITE | {"run": "test ! -e out.txt && echo x > out.txt"}
    news = first_seen(make([once], schedules=[DAILY | {"pulse_mode": mode}], publish={"to": str(tmp_path / "site")}))

    assert [fire(news, hours=7).name, fire(news, days=1, hours=7).name] == ["Completed", "Failed"]

    assert [bool(it) for it in (backups(home), list(tmp_path.glob("site/**/out.txt")), rows(Notice))] == [follows] * 3
    assert fixes.is_wanted(news.id), "a run is evidence in either mode"


def test_after_downtime_a_late_send_asks_once_and_the_next_time_withdraws_the_question(make, prefect):
    news = first_seen(make([WRITE | {"effects": "outward"}], schedules=[DAILY]))

    assert "you are asked" in fire(news, days=9, hours=20).message
    assert "dealt with" in fire(news, days=9, hours=20, minutes=1).message
    assert (len(decisions.in_state(news.id, "open")), rows(Run)) == (1, [])

    assert fire(news, days=10, hours=7).name == "Completed"
    assert decisions.in_state(news.id, "open") == []
    assert (news.folder / "out.txt").read_text() == "x\n"


@pytest.mark.parametrize(
    ("effects", "runs_since", "asks"), [("outward", 1, True), ("outward", 0, False), ("none", 1, False)]
)
@pytest.mark.slow
def test_a_send_asks_first_if_its_folder_was_restored_from_before_its_last_run(
    make, pulse, home, effects, runs_since, asks
):
    news = first_seen(make([WRITE | {"effects": effects}], schedules=[{"id": "hourly", "cron": "0 * * * *"}]))
    for hour in range(1 + runs_since):
        fire(news, hours=7 + hour)
    shutil.rmtree(news.folder)
    with at(hours=9):
        said = pulse("restore", backups(home)[0], news.folder).out

    fired = fire(news, hours=10)

    assert ("may send again" in said, "you are asked" in fired.message) == (bool(runs_since), asks)
    for decision in decisions.in_state(news.id, "open"):
        assert (news.folder / "out.txt").read_text() == "x\n"
        with at(hours=10, minutes=5):
            pulse("answer", decision.ref, "approve")
    assert fire(news, hours=11).name == "Completed"
    assert (news.folder / "out.txt").read_text() == "x\n" * 3


@pytest.mark.slow
def test_a_restored_send_is_asked_about_once_until_it_has_really_run(make, pulse, home):
    collect = {"id": "collect", "run": "test ! -e down && date > in.txt", "outputs": ["in.txt"], "effects": "none"}
    send = WRITE | {"effects": "outward", "needs": ["in.txt"]}
    news = first_seen(make([collect, send], schedules=[{"id": "hourly", "cron": "0 * * * *"}]))
    for hour in (7, 8):
        fire(news, hours=hour)
    shutil.rmtree(news.folder)
    with at(hours=9):
        pulse("restore", backups(home)[0], news.folder)
    (news.folder / "down").touch()
    with at(hours=9, minutes=30):
        assert pulse("run", news.id).code == 1
    (news.folder / "down").unlink()

    assert [fire(news, hours=hour).message[-20:] for hour in (10, 11)] == ["you are asked in d1."] * 2
    assert (news.folder / "out.txt").read_text() == "x\n"


def test_a_workflow_whose_runs_are_only_reported_is_backed_up_on_the_days_after_one(make, pulse, home):
    news = make([WRITE])
    with at(hours=2):
        pulse("record", news.id, "write", "--exit", "0")
    for day in range(2):
        with at(days=day, hours=6):
            look_after(news.id)

    assert len(backups(home)) == 1


@pytest.mark.slow
def test_a_poller_that_mostly_finds_nothing_is_quiet_and_is_backed_up_once_a_day(make, prefect, home):
    poll = WRITE | {"run": "test ! -e mail || mv mail out.txt; date > polled", "quiet_for": "3d", "expect_every": "5m"}
    news = first_seen(make([poll], files={"out.txt": "old"}, schedules=[{"id": "poll", "cron": "*/5 * * * *"}]))
    for number in range(12):
        if number == 4:
            (news.folder / "mail").write_text("An order.")
        fire(news, hours=23, minutes=30 + 5 * number)
        with at(hours=23, minutes=34 + 5 * number):
            assert schedules.record_missed(news) == []

    assert [run.status for run in rows(Run)] == ["quiet"] * 4 + ["ok"] + ["quiet"] * 7
    assert (rows(Issue), rows(Notice), fixes.is_wanted(news.id)) == ([], [], False)
    assert len(backups(home)) == 2


def test_a_change_of_the_goal_check_files_a_fast_request(make, prefect):
    measure = {"id": "count", "run": "echo METRIC: readers=$(cat readers)", "effects": "none"}
    goal = {"id": "readers", "kind": "level", "target": 100}
    news = first_seen(make([measure], files={"readers": "10"}, metrics=[goal], schedules=[DAILY]))
    fire(news, hours=7)
    assert workflows.registration(news.id).early_at is None

    (news.folder / "readers").write_text("120")
    fire(news, days=1, hours=7)

    state = marks.get(news.id, "goal")
    assert workflows.registration(news.id).early_reason == f"the goal check is now {state.replace('_', ' ')}"


def test_a_prompt_step_can_file_a_fast_request(make, pulse, model):
    news = make([{"id": "read", "prompt": "read.md"}], files={"read.md": "Read the replies."})
    model.will([call("record_pulse_fast_request", reason="a sponsor left")], "Done.")

    assert pulse("run", news.id).code == 0

    soon = timer.next_pulse(news.id, news.config.pulse.schedule)
    assert (soon.reason, soon.at <= clock.now()) == ('step "read" asked: a sponsor left', True)


def test_sources_are_sampled_daily_with_no_pass_and_no_model_and_a_silent_metric_raises_one_alarm(make, cli, model):
    sampled = {"id": "visits", "source": {"command": "echo x >> reads; echo 7"}}
    news = make(metrics=[sampled, {"id": "replies"}])
    with at():
        cli("metric", "add", news.id, "replies", "3")
    for day in range(7):
        for hour in (1, 6, 15):
            with at(days=day, hours=hour):
                look_after(news.id)

    assert (news.folder / "reads").read_text() == "x\n" * 7
    assert [it.value for it in rows(Value, metric="visits")] == [7] * 7
    assert (rows(Pass), model.requests) == ([], [])
    [alarm] = rows(Notice)
    assert alarm.title.startswith("replies is not measured. No value has arrived")


def test_reconcile_starts_an_overdue_pass_a_missed_time_and_a_lost_answer_each_once(make, prefect):
    yearly = {"id": "yearly", "cron": f"0 7 {MIDNIGHT.day} {MIDNIGHT.month} *"}
    news = first_seen(make(id=f"news-{uuid4().hex[:8]}", schedules=[yearly]))
    options = [Option(id="yes", label="Yes"), Option(id="no", label="No")]
    with at(hours=1):
        asked = decisions.ask(
            news.id, TECHNICAL, Question(kind="question", key="k", title="Go?", body="Say.", options=options), ""
        )
        decisions.answer(asked.ref, "yes", None)
    events.take()
    deployed = register(news.id)

    def waiting(flow):
        return list(
            flow_runs(prefect, deployment_id={"any_": [deployed[flow]]}, expected_start_time={"before_": clock.now()})
        )

    for flow in deployed:
        for run in waiting(flow):  # so that only reconcile can have started what is found below
            prefect.delete_flow_run(run.id)
    reconcile(news.id)
    reconcile(news.id)

    assert {flow: [run.parameters for run in waiting(flow)] for flow in deployed} == {
        "pulse-pass": [{"workflow": news.id, "automatic": True}],
        "pulse-run": [{"workflow": news.id, "schedule": "yearly"}],
        "pulse-answer": [{"decision": asked.ref}],
        "pulse-fix": [],
    }
