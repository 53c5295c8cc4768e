import json
import logging
from datetime import timedelta
from uuid import uuid4

import pytest
import time_machine
from prefect import flow, task
from prefect.client.schemas.actions import DeploymentScheduleCreate, LogCreate
from prefect.client.schemas.schedules import CronSchedule, IntervalSchedule, RRuleSchedule
from prefect.states import Completed, Crashed, Failed, Running
from sqlmodel import select

from prefect_pulse import clock
from prefect_pulse.flows.fix_run import fix_run
from prefect_pulse.flows.pulse_pass import pulse_pass
from prefect_pulse.ledger import concerns, issues, outbox
from prefect_pulse.ledger.database import reading
from prefect_pulse.ledger.tables import StepRun
from prefect_pulse.tasks.adopting import find_deployments
from prefect_pulse.tasks.steps import deployment
from prefect_pulse.tasks.watching import watch

TRACEBACK = "Encountered exception:\nTraceback (most recent call last):\n  File \"load.py\", line 3\nKeyError: 'price'"


class Project:
    """An owner's flow, whose runs are written through the client as its engine would write them."""

    def __init__(self, client):
        self.client, self.flow = client, f"sync-{uuid4().hex[:8]}"
        self.flow_id = client.create_flow_from_name(self.flow)
        self.name, self.id = f"{self.flow}/nightly", self.deploy("nightly", "0 3 * * *")

    def deploy(self, name, cron=None):
        schedules = [DeploymentScheduleCreate(schedule=CronSchedule(cron=cron))] if cron else []
        return self.client.create_deployment(self.flow_id, name, schedules=schedules, enforce_parameter_schema=False)

    def start(self, *lines, parent=None, **parameters):
        if parent:
            call = self.client.create_task_run(task(lambda: None, name="load"), parent.id, uuid4().hex)
            run = self.client.create_flow_run(flow(lambda: None, name="load"), parent_task_run_id=call.id)
        else:
            run = self.client.create_flow_run_from_deployment(self.id, parameters=parameters)
        self.client.set_flow_run_state(run.id, Running(), force=True)
        logs = [
            LogCreate(name="flow", level=logging.INFO, message=line, timestamp=clock.now(), flow_run_id=run.id)
            for line in lines
        ]
        self.client.create_logs(logs)
        return run

    def end(self, run, state):
        self.client.set_flow_run_state(run.id, state, force=True)


@pytest.fixture
def project(prefect, monkeypatch):
    monkeypatch.setattr(deployment, "LOG_DELAY_SECONDS", 0)
    return Project(prefect)


@pytest.fixture
def watcher(make, project):
    return lambda **fields: make([{"id": "sync", "deployment": project.name, **fields}])


def recorded(workflow):
    """Looks twice, since each run is to be recorded once."""
    watch(workflow)
    watch(workflow)
    with reading() as session:
        return session.exec(select(StepRun).order_by(StepRun.id)).all()


def test_a_log_is_read_past_its_first_page_and_the_flows_parameters_are_not_kept(project, watcher):
    lines = [f"Row {number} of acme-holdings" for number in range(450)]
    lines[300] = "CONCERNS: two rows were skipped"
    project.end(project.start(*lines, account="acme-holdings"), Completed())

    [run] = recorded(news := watcher())

    assert (run.status, [lead.text for lead in concerns.leads(news.id)]) == ("ok", ["two rows were skipped"])
    assert "Row 449 of" in run.excerpt
    assert "acme-holdings" not in run.excerpt


def test_a_failure_is_explained_by_its_subflows_log_and_only_once_it_has_ended(project, watcher):
    parent, news = project.start("Syncing"), watcher()
    project.end(project.start(TRACEBACK, parent=parent), Failed())
    assert recorded(news) == []

    project.end(parent, Failed())

    assert [run.reason for run in recorded(news)] == ["ended as Failed in Prefect: KeyError: 'price'"]


def test_a_crash_before_the_start_is_a_failure_with_prefects_message(project, watcher, prefect):
    project.end(prefect.create_flow_run_from_deployment(project.id), Crashed(message="The image was not found."))

    [run] = recorded(news := watcher())

    assert run.reason == "ended as Crashed in Prefect: ERROR The image was not found."
    assert [alarm.key for alarm in outbox.alarms(news.id)] == ["failing/sync"]


def test_logs_that_cannot_be_seen_are_said_so_until_they_can(project, watcher):
    project.end(project.start(), Completed())

    news = watcher()
    assert [run.status for run in recorded(news)] == ["ok"]
    [alarm] = outbox.alarms(news.id)
    assert alarm.title.startswith(f"Pulse cannot see the logs of {project.name}")

    project.end(project.start("Syncing"), Completed())
    assert (len(recorded(news)), outbox.alarms(news.id)) == (2, [])


def test_a_deployment_that_stops_being_scheduled_is_one_missed_run(project, watcher):
    project.end(project.start("Syncing"), Completed())
    news, now = watcher(expect_every="24h"), clock.now()
    seen = {}
    for hours in (20, 26, 27, 200):  # The first look is late: the wait counts from the run, not from the look.
        with time_machine.travel(now + timedelta(hours=hours)):
            seen[hours] = [run.status for run in recorded(news)]

    assert seen == {20: ["ok"], 26: ["ok"], 27: ["ok", "missed"], 200: ["ok", "missed"]}
    assert [alarm.key for alarm in outbox.alarms(news.id)] == ["failing/sync"]


@pytest.mark.slow
def test_a_missed_run_is_not_hidden_by_a_retry_and_closes_when_the_step_runs_again(make, pulse):
    news = make([{"id": "poll", "run": "true", "effects": "none", "expect_every": "1h"}])
    with time_machine.travel(clock.now() - timedelta(hours=2)):
        pulse_pass(news.id)

    fix_run(news.id, automatic=True)

    assert [run.status for run in recorded(news)] == ["missed"]
    assert issues.open_issues(news.id)[0].resolution.startswith("Check whatever should have started it.")
    pulse("record", news.id, "poll", "--exit", "0")
    pulse("now", news.id, "--module", "technical")
    assert issues.open_issues(news.id) == []


def test_init_takes_globs_and_expects_a_run_within_the_longest_gap_of_each_schedule(project, pulse, tmp_path):
    project.deploy("weekdays", "* * * * MON-FRI")
    project.deploy("yearly", "0 0 1 1 *")
    project.deploy("by-hand")
    project.end(project.start(), Completed())

    reply = pulse("init", tmp_path / "sync", "--deployment", f"{project.flow}/*", "--deployment", project.name)

    steps = json.loads((tmp_path / "sync/plan.json").read_text())["steps"]
    expected = {step["deployment"].partition("/")[2]: step.get("expect_every") for step in steps}
    assert expected.pop("yearly") in ("8760h", "8784h")
    assert (len(steps), expected) == (4, {"by-hand": None, "nightly": "24h", "weekdays": "2881m"})
    assert "Its logs cannot be seen" in " ".join(reply.out.split())


def test_init_with_no_match_names_the_nearest_and_writes_nothing(project, pulse, tmp_path):
    reply = pulse("init", tmp_path / "sync", "--deployment", f"{project.flow}/nigthly")

    assert reply.code != 0
    assert "No deployment matches" in reply.err
    assert project.name in reply.err
    assert not (tmp_path / "sync/workflow.json").exists()


@pytest.mark.slow
def test_init_reads_every_kind_of_schedule_as_prefect_does_or_expects_nothing(project):
    schedules = {
        "interval": (IntervalSchedule(interval=timedelta(minutes=90)), "90m"),
        "rule": (RRuleSchedule(rrule="FREQ=WEEKLY;BYDAY=MO,FR"), "96h"),
        "rule-that-prefect-cannot-follow": (RRuleSchedule(rrule="FREQ=DAILY;UNTIL=20400101T000000Z"), None),
        "nickname": (CronSchedule(cron="@daily"), "24h"),
        "seconds-last": (CronSchedule(cron="*/5 * * * * 30"), "5m"),
        "first-monday": (CronSchedule(cron="0 9 1-7 * 1", day_or=False), None),
        "weekdays": (CronSchedule(cron="0 9 * * 1-5", day_or=False), "72h"),
        "past-midnight": (CronSchedule(cron="0 22-2 * * *"), None),
    }
    for name, (schedule, _) in schedules.items():
        project.client.create_deployment(project.flow_id, name, schedules=[DeploymentScheduleCreate(schedule=schedule)])

    found = find_deployments([f"{project.flow}/{name}" for name in schedules])

    assert [it.every for it in found] == [every for _, every in schedules.values()]


@pytest.mark.slow
@pytest.mark.parametrize(("own", "said"), [([], "set log_prints=True"), (["Loaded 3 rows."], "Its logs can be seen.")])
def test_init_says_whether_a_flows_own_output_can_be_seen(project, own, said):
    project.end(project.start("Beginning flow run 'a'", *own, "Finished in state Completed()"), Completed())

    assert said in find_deployments([project.name])[0].about_logs
