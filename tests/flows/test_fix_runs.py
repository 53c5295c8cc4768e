from datetime import timedelta
from io import BytesIO
from uuid import uuid4

import pytest
import time_machine
from sqlmodel import select

from prefect_pulse import clock
from prefect_pulse.app import owner
from prefect_pulse.deployments.reconcile import reconcile, register
from prefect_pulse.flows.fix_run import fix_run
from prefect_pulse.flows.pulse_pass import pulse_pass
from prefect_pulse.ledger import decisions, fixes, health, issues, outbox, timer, triage
from prefect_pulse.ledger.database import reading
from prefect_pulse.ledger.tables import Notice, Pass
from prefect_pulse.tasks.prefect_api import flow_runs

SEND = {"id": "send", "run": "true", "effects": "outward"}


def rows(table, **conditions):
    with reading() as session:
        return session.exec(select(table).filter_by(**conditions)).all()


def fails(workflow, log=""):
    owner.record(workflow, "send", 1, BytesIO(log.encode()))


def test_a_fix_run_on_a_healthy_workflow_starts_nothing_and_uses_no_slot(make, pulse):
    news = make([SEND])

    assert pulse("fix", news.id, "--json").json == {
        "started": False,
        "reason": "There is nothing to fix.",
        "slot": None,
    }
    assert fix_run(news.id, automatic=True, return_state=True).name == "Skipped"
    assert rows(Pass) == []


def test_the_limit_holds_for_the_command_and_the_flow_and_early_ones_collapse_into_one(make, pulse, prefect):
    news = make([SEND], id=f"news-{uuid4().hex[:8]}")
    deployed, before = register(news.id), timer.next_pulse(news.id, news.config.pulse.schedule)
    fails(news)
    assert pulse("fix", news.id).code == 0
    fails(news)
    assert not fixes.is_wanted(news.id), "more of a fault that waits for a model"
    fails(news, "Another fault.")

    assert "It is early" in pulse("fix", news.id).out
    assert fix_run(news.id, automatic=True, return_state=True).name == "Deferred"
    reconcile(news.id)

    [only] = rows(Pass)
    [booked] = flow_runs(
        prefect, deployment_id={"any_": [deployed["pulse-fix"]]}, expected_start_time={"after_": clock.now()}
    )
    assert booked.expected_start_time == only.started_at + timedelta(hours=3)
    assert timer.next_pulse(news.id, news.config.pulse.schedule) == before
    assert [issue.title for issue in issues.open_issues(news.id)] == ['Step "send" exited with code 1']


@pytest.mark.slow
def test_a_fourth_fix_run_waits_until_the_first_is_a_day_old(make, prefect):
    news, start, states = make([SEND]), clock.now() - timedelta(days=2), []
    for hours in (0, 4, 8, 12, 23, 25):
        with time_machine.travel(start + timedelta(hours=hours)):
            fails(news, f"No {'x' * (hours + 1)}.")
            states.append(fix_run(news.id, automatic=True, return_state=True).name)

    assert states == ["Partial", "Partial", "Partial", "Deferred", "Deferred", "Partial"]


def test_a_fix_run_that_fails_starts_no_other_and_is_counted(make, prefect, monkeypatch):
    news = make([SEND])
    fails(news)
    monkeypatch.setattr(triage, "file_bad_runs", lambda _: 1 / 0)

    fix_run(news.id, automatic=True, return_state=True)

    [failed] = rows(Pass)
    assert (failed.reason, triage.untriaged(news.id)) == ("Technical did not finish.", 1)
    assert fixes.slot(news.id) == failed.started_at + timedelta(hours=3)
    with time_machine.travel(clock.now() + timedelta(hours=4)):
        assert fix_run(news.id, automatic=True, return_state=True).message == "There is nothing to fix."


def test_with_technical_off_nothing_starts_a_fix_run_but_the_owner(make, prefect):
    news = make([SEND], pulse={"run_automatically": {"technical_review": False}})
    fails(news)

    assert fix_run(news.id, automatic=True, return_state=True).name == "Skipped"
    assert fix_run(news.id, return_state=True).name == "Partial"


def test_a_step_that_fails_while_technical_runs_is_announced_once(make):
    news = make([SEND])
    fails(news)

    health.announce_steps(news)
    fails(news)

    assert (
        [alarm.key for alarm in outbox.alarms(news.id)] == [notice.key for notice in rows(Notice)] == ["failing/send"]
    )


def test_an_imported_backlog_goes_through_a_pass_and_the_owner_closes_what_is_left(make, pulse, tmp_path):
    news = make([SEND])
    (tmp_path / "old.csv").write_text(
        "id,title,status,step,finding\n"
        "7,The feed times out,awaiting_run,collect,It times out on Mondays\n"
        "8,The subject looks odd,proposal_only,send,nothing wrong\n"
    )
    assert pulse("migrate", news.id, "--issues", tmp_path / "old.csv", "--json").code == 0

    assert pulse_pass(news.id, return_state=True).name == "Completed"

    assert [(it.title, it.disposition) for it in issues.closed_issues(news.id, 9)] == [
        ("The subject looks odd", "not_a_problem")
    ]
    [asked] = decisions.in_state(news.id, "open")
    assert asked.question.title == "Is this still a problem? The feed times out"
    assert not fixes.is_wanted(news.id)
    assert pulse("answer", asked.ref, "close").code == 0
    assert issues.open_issues(news.id) == []
