"""`pulse serve` as a real process, against a real Prefect server."""

import json
import os
import signal
import subprocess
import sys
from datetime import datetime, timedelta

import httpx
import psutil
import pytest
import time_machine
from prefect.events import emit_event
from prefect.states import Cancelling
from sqlmodel import select

from prefect_pulse import clock
from prefect_pulse.deployments.reconcile import reconcile
from prefect_pulse.ledger import decisions, events, issues, leases, passes, reviews, runs, schedules, timer, triage
from prefect_pulse.ledger.database import reading
from prefect_pulse.ledger.tables import Notice, Pass
from prefect_pulse.tasks.prefect_api import has_ended, named, with_subflows
from prefect_pulse.wording import as_markdown
from tests.scripted_model import call, finish
from tests.waiting import eventually

pytestmark = pytest.mark.slow

FAILS = {"id": "fetch", "run": "echo 'KeyError: price'; exit 1", "effects": "outward"}
PROJECT = """
import sys
from prefect import flow, get_run_logger, task

@task
def price(row):
    return row["price"]

@flow
def load(account):
    get_run_logger().info(f"Loading {account}")
    return price({"cost": 1})

@flow(name=sys.argv[1] if sys.argv[0].endswith("project.py") else None)
def sync(account: str = "acme-holdings", fail: bool = True):
    get_run_logger().warning("CONCERNS: two rows were skipped")
    if fail:
        load(account)

if __name__ == "__main__":
    sync.serve("nightly", cron="0 3 * * *")
"""


def rows(table, **conditions):
    with reading() as session:
        return session.exec(select(table).filter_by(**conditions)).all()


def ended(kind="pass"):
    return [row for row in rows(Pass, kind=kind) if row.ended_at]


def overdue(workflow, days=1):
    """As if Pulse had first seen the workflow that long ago, and then the machine had been off."""
    with time_machine.travel(clock.now() - timedelta(days)):
        timer.next_pulse(workflow.id, workflow.config.pulse.schedule)
        for schedule in workflow.config.schedules:
            schedules.due(workflow, schedule, clock.now())


@pytest.fixture
def timers_match(cli, deployed, name):
    def compare():
        chosen = cli("status", name, "--json").json["next_pulse"]
        at = datetime.fromisoformat(chosen["at"])
        return (
            at > clock.now()
            and deployed.next_time("pass") == at
            and as_markdown(chosen["reason"]) in deployed["pass"].description
        )

    return lambda: eventually(compare)


def test_after_a_pass_by_schedule_api_or_trigger_prefects_run_matches_the_ledger_even_after_a_restart(
    make, serve, deployed, name, timers_match, shared_server
):
    overdue(make(id=name))
    service = serve()
    assert eventually(ended)[0].scheduled_for
    assert deployed.runs("pass")[0].auto_scheduled
    timers_match()

    url, credentials = shared_server
    with httpx.Client(base_url=url, auth=tuple(credentials.split(":"))) as api:
        deployment = api.get(f"/deployments/name/pulse-pass/{name}").json()
        api.post(f"/deployments/{deployment['id']}/create_flow_run", json={}).raise_for_status()
    eventually(lambda: len(ended()) == 2)
    timers_match()

    emit_event(
        "pulse.pass.requested", {"prefect.resource.id": events.resource_id(name)}, payload={"reason": "we launched"}
    )
    eventually(lambda: deployed.runs("pass", "Skipped"))
    timers_match()
    assert "we launched" in deployed["pass"].description
    assert len(ended()) == 2, "the daily guard holds against a fast request"

    before = deployed["pass"]
    service.terminate()
    assert service.wait() == 0
    serve()
    timers_match()
    assert deployed["pass"].schedules == before.schedules
    assert not deployed["pass"].paused


def test_a_trigger_starts_a_pass_when_the_guard_allows(make, serve, deployed, name, timers_match):
    make(id=name)
    serve()

    emit_event("pulse.pass.requested", {"prefect.resource.id": events.resource_id(name)})

    assert eventually(ended)[0].scheduled_for
    assert any(run.created_by and run.created_by.type == "AUTOMATION" for run in deployed.runs("pass"))
    timers_match()
    assert len(rows(Pass)) == 1


def test_after_nine_days_off_two_services_make_one_catch_up_pass_and_a_late_send_asks_first(
    make, serve, cli, name, timers_match
):
    steps = [
        {"id": "send", "run": "echo x >> sent", "effects": "outward"},
        {"id": "count", "run": "echo x >> counted", "effects": "none"},
    ]
    yesterday = clock.now() - timedelta(1)
    timed = [
        {"id": "weekly", "cron": f"0 {yesterday.hour} * * {yesterday:%a}", "route": "send"},
        {"id": "daily", "cron": f"0 {(yesterday.hour + 6) % 24} * * *", "route": "count"},
    ]
    news = make(steps, id=name, routes={"send": ["send"], "count": ["count"]}, schedules=timed)
    overdue(news, days=9)

    serve(every=2), serve(every=2)

    [late] = eventually(lambda: decisions.in_state(name, "open"))
    eventually(lambda: ended() and runs.last(name))
    timers_match()
    assert (late.question.title, (news.folder / "sent").exists()) == ('Run "weekly" late?', False)
    assert cli("answer", late.ref, "approve").code == 0
    assert [(news.folder / it).read_text() for it in ("sent", "counted")] == ["x\n", "x\n"]
    assert len(rows(Pass)) == 1


def test_new_and_edited_workflows_are_taken_up_and_a_broken_one_stops_no_other(
    make, serve, cli, deployed, name, timers_match
):
    (make(id=f"{name}-broken").folder / "plan.json").write_text("{")
    assert "plan.json" in serve().said

    make(id=name, schedules=[{"id": "daily", "cron": "30 7 * * *", "timezone": "Asia/Kolkata"}])

    assert f"{eventually(lambda: deployed.next_time('run')):%H:%M}" == "02:00"
    cli("schedule", name, "--cron", "15 9 * * MON")
    timers_match()
    assert f"{deployed.next_time('pass'):%a %H:%M}" == "Mon 09:15"
    assert cli("run", name).code == 0
    assert len(deployed.runs("run", "Completed")) == 1, "a command hands its flow to the service"
    make(id=name, pulse={"enabled": False})
    eventually(lambda: not deployed.next_time("run") and not deployed.next_time("pass"))


def test_a_pause_in_prefect_outlasts_a_restart_and_stops_automatic_passes(make, serve, prefect, deployed, name):
    make(id=name)
    service = serve()
    prefect.pause_deployment(deployed["pass"].id)
    service.terminate()
    service.wait()
    timer.request_early(name, "it is urgent")

    serve(every=1)

    eventually(lambda: deployed.runs("pass", "Skipped"))
    assert (deployed["pass"].paused, rows(Pass)) == (True, [])


def test_a_pass_that_is_killed_with_its_service_shows_as_crashed_and_has_a_timer(
    make, serve, prefect, deployed, name, model, timers_match
):
    make(id=name)
    service = serve()

    def kill_everything():
        for process in [psutil.Process(service.pid), *psutil.Process(service.pid).children(recursive=True)]:
            process.kill()
        return "Too late."

    model.will(kill_everything)
    run = prefect.create_flow_run_from_deployment(deployed["pass"].id)
    service.wait()
    assert prefect.read_flow_run(run.id).state.is_running()

    serve()

    family = eventually(
        lambda: all(map(has_ended, found := list(with_subflows(prefect, prefect.read_flow_run(run.id))))) and found
    )
    assert [it.state_name for it in family] == ["Completed", "Crashed", "Crashed"]
    timers_match()
    assert passes.last(name).status == "failed"
    model.will([finish()])
    prefect.create_flow_run_from_deployment(deployed["pass"].id)
    assert reviews.of_pass(eventually(lambda: ended()[1:])[0].id)[1].status == "completed"


def test_fifty_failures_are_one_issue_one_fix_run_and_one_notice(make, serve, cli, deployed, name):
    make([FAILS, FAILS | {"id": "send"}], id=name, metrics=[])
    serve(every=2)

    for _ in range(50):
        cli("record", name, "fetch", "--exit", "1")

    eventually(lambda: ended("fix"))
    assert (len(issues.open_issues(name)), len(rows(Notice))) == (1, 1)
    cli("record", name, "send", "--exit", "1")  # More of the same fault would be no news.
    eventually(lambda: deployed.next_time("fix") == ended("fix")[0].started_at + timedelta(hours=3))
    assert len(rows(Pass)) == 1
    assert "The next slot is" in cli("fix", name).out
    assert len(deployed.runs("fix", "Scheduled")) == 1


def test_an_ordinary_deployment_that_fails_gets_a_fix_run_and_its_second_failure_waits(
    serve, cli, prefect, deployed, name, tmp_path
):
    (tmp_path / "project.py").write_text(PROJECT)
    variables = os.environ | {"PREFECT_RUNNER_POLL_FREQUENCY": "1"}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "project.py", name], cwd=tmp_path, env=variables, **quiet) as project:
        try:
            theirs = eventually(lambda: named(prefect, f"{name}/nightly"))
            assert "expected every 24h" in cli("init", tmp_path / name, "--deployment", f"{name}/*").out
            serve(every=3600)
            before = cli("status", name, "--json").json["next_pulse"]
            prefect.create_flow_run_from_deployment(theirs.id)

            [fixed] = eventually(lambda: ended("fix"))

            [issue] = issues.open_issues(name)
            assert "KeyError: 'price'" in issue.title
            assert ", in price\n" in issue.detail, "the owner's own frame is in the traceback"
            assert "acme-holdings" not in issue.detail, "a flow's parameters are never kept"
            assert [it["text"] for it in cli("status", name, "--json").json["concerns"]] == ["two rows were skipped"]
            second = prefect.create_flow_run_from_deployment(theirs.id)
            eventually(lambda: has_ended(prefect.read_flow_run(second.id)))
            prefect.create_flow_run_from_deployment(deployed["fix"].id)
            assert eventually(lambda: deployed.runs("fix", "Deferred"))
            assert deployed.next_time("fix") == fixed.started_at + timedelta(hours=3)
            assert (len(rows(Pass)), timer.timing(name).last_pass_start) == (1, None)
            assert cli("status", name, "--json").json["next_pulse"] == before

            plan = json.loads((tmp_path / name / "plan.json").read_text())
            plan["steps"][0]["params"] = {"fail": True}
            (tmp_path / name / "plan.json").write_text(json.dumps(plan))
            assert cli("run", name, "--param", "fail=false").code == 0
        finally:
            project.terminate()  # Not SIGINT, which a process that was started in the background ignores.


@pytest.mark.parametrize("flow", ["run", "pass"])
def test_after_cancel_no_step_or_tool_call_starts(make, serve, prefect, deployed, name, model, flow):
    steps = [
        {"id": "first", "run": "touch began; until test -e go; do sleep 0.05; done"},
        {"id": "next", "run": "touch late"},
    ]
    news = make(steps, id=name)
    serve()

    def cancel():
        prefect.set_flow_run_state(run.id, Cancelling())
        (news.folder / "go").touch()
        return [call("write_work", path="pulse/work/late", content="Too late.")]

    model.will(cancel)
    run = prefect.create_flow_run_from_deployment(deployed[flow].id)
    if flow == "run":
        eventually((news.folder / "began").exists)
        cancel()

    eventually(lambda: prefect.read_flow_run(run.id).state.is_cancelled() and not leases.live(f"flow/{run.id}"))
    assert list(news.folder.rglob("late")) == []
    assert (triage.untriaged(name), rows(Pass, kind="fix")) == (0, []), "what the owner cancelled is no fault"


def test_stopping_lets_a_run_under_way_end(make, serve, prefect, deployed, name):
    news = make([{"id": "send", "run": "touch began; until test -e go; do sleep 0.05; done"}], id=name)
    service = serve()
    run = prefect.create_flow_run_from_deployment(deployed["run"].id)
    eventually((news.folder / "began").exists)

    os.killpg(service.pid, signal.SIGINT)  # as Ctrl-C does
    assert "Stopping once" in service.stdout.readline()
    (news.folder / "go").touch()

    assert (service.wait(), prefect.read_flow_run(run.id).state_name) == (0, "Completed")


def test_runs_behind_a_hung_one_give_up_their_slots_and_a_cancelled_time_is_not_made_up(
    make, serve, prefect, deployed, name
):
    hung = {"id": "wait", "run": "echo x >> began; until test -e go; do sleep 0.05; done", "effects": "none"}
    hour = (clock.now().hour - 2) % 24
    news = make([hung], id=name, schedules=[{"id": "daily", "cron": f"0 {hour} * * *"}])
    serve()
    first = prefect.create_flow_run_from_deployment(deployed["run"].id)
    eventually((news.folder / "began").exists)

    behind = prefect.create_flow_run_from_deployment(deployed["run"].id, parameters={"schedule": "daily"})

    eventually(lambda: prefect.read_flow_run(behind.id).state_name == "Skipped")
    (news.folder / "go").touch()
    eventually(lambda: has_ended(prefect.read_flow_run(first.id)))
    upcoming = deployed.runs("run", "Scheduled")[0]
    prefect.set_flow_run_state(upcoming.id, Cancelling())
    before = len(deployed.runs("run"))
    with time_machine.travel(upcoming.expected_start_time + timedelta(hours=1)):
        reconcile(name)
        assert schedules.due(news, news.config.schedules[0], clock.now()) is None
    assert len(deployed.runs("run")) == before
