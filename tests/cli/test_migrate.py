import codecs
import json
from datetime import UTC, datetime

import pytest
import time_machine

from prefect_pulse.app.cli import migrate
from prefect_pulse.ledger import issues, workflows
from tests.cli.dialogue import converse

OLD = {
    "id": "news",
    "schedules": [
        {"id": "weekly", "cron": "0 7 * * TUE", "pulse_mode": "full"},
        {"id": "review", "cron": "0 9 * * *", "pulse_review_only": True},
    ],
    "pulse": {"schedule": {"mode": "fixed", "cron": "0 9 * * *", "timezone": "Asia/Kolkata"}},
}


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "news"
    folder.mkdir()
    (folder / "workflow.json").write_text(json.dumps(OLD, indent=2))
    (folder / "plan.json").write_text('{"steps": [{"id": "send", "run": "true"}]}')
    return folder


@pytest.fixture
def backlog_file(tmp_path):
    path = tmp_path / "old.csv"
    path.write_text("title,status\nSlow,open\nLate,blocked\nEmpty,fixed\n")
    return path


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_file_that_does_not_load_is_upgraded_and_its_first_pass_is_at_six(cli, folder):
    old = (folder / "workflow.json").read_bytes()
    assert "Upgrade this file with: pulse migrate DIR" in cli("check", folder).err

    with time_machine.travel(datetime(2027, 3, 1, 12, tzinfo=UTC)):
        reply = cli("migrate", folder)

    assert '-      "pulse_mode": "full"' in reply.out
    assert 'Schedule "review" is dropped' in reply.out
    assert "Next Pulse: Tue 2 Mar 06:00" in reply.out
    assert (folder / "workflow.json.old").read_bytes() == old
    assert [schedule.id for schedule in workflows.open_workflow("news").config.schedules] == ["weekly"]


def test_a_second_migration_changes_nothing(cli, folder, backlog_file):
    first = cli("migrate", folder, "--issues", backlog_file, "--json").json
    after = contents(folder)

    second = cli("migrate", "news", "--issues", backlog_file, "--json").json

    assert (first["written"], first["issues"]) == (True, {"open": 1, "parked": 1, "closed": 1, "known": 0})
    assert (second["written"], second["issues"]) == (False, {"open": 0, "parked": 0, "closed": 0, "known": 3})
    assert contents(folder) == after
    assert [issue["title"] for issue in cli("status", folder, "--json").json["issues"]["open"]] == ["Slow", "Late"]


def test_undo_puts_the_folder_back(cli, folder):
    before = contents(folder)

    assert cli("undo", cli("migrate", folder, "--json").json["undo"]).code == 0

    assert contents(folder) == before


def test_the_copy_overwrites_no_earlier_one_and_is_as_private_as_the_file(cli, folder):
    path = folder / "workflow.json"
    path.write_bytes(old := codecs.BOM_UTF8 + path.read_bytes())
    path.chmod(0o600)
    (folder / "workflow.json.old").write_text("earlier")

    copy = folder / cli("migrate", folder, "--json").json["old_file"]

    assert (copy.name, copy.read_bytes(), copy.stat().st_mode & 0o777) == ("workflow.json.old.2", old, 0o600)
    assert (folder / "workflow.json.old").read_text() == "earlier"
    assert path.read_bytes().startswith(codecs.BOM_UTF8)


def test_a_dry_run_shows_everything_and_changes_nothing(cli, folder, backlog_file):
    before = contents(folder)

    reply = cli("migrate", folder, "--issues", backlog_file, "--dry-run")

    assert "Pulse picks its own times." in reply.out
    assert "3 issues to bring in: 1 open, 1 parked and 1 closed." in reply.out
    assert (contents(folder), workflows.registered()) == (before, [])


@pytest.mark.parametrize(("answer", "written"), [("no", False), ("yes", True)])
def test_a_terminal_is_asked_first(cli, monkeypatch, folder, backlog_file, answer, written):
    reply = converse(cli, monkeypatch, ["migrate", folder, "--issues", backlog_file], [answer])

    assert reply.out.index("is dropped") < reply.out.index("Make these changes?")
    assert ((folder / "workflow.json.old").exists(), bool(issues.open_issues("news"))) == (written, written)


def test_an_edit_made_while_it_asks_is_not_lost(cli, monkeypatch, folder):
    edited = json.dumps(OLD | {"label": "News"})
    monkeypatch.setattr(migrate, "_is_wanted", lambda: (folder / "workflow.json").write_text(edited))

    reply = cli("migrate", folder)

    assert (reply.code, (folder / "workflow.json").read_text()) == (2, edited)
    assert "edited meanwhile" in reply.err


@pytest.mark.parametrize(
    ("config", "rows", "cause"),
    [({"lable": "News"}, "Slow,open", 'Did you mean "label"?'), ({}, "Slow,open\nLate,someday", "old.csv, line 3")],
)
def test_nothing_is_written_when_either_file_is_wrong(cli, folder, backlog_file, config, rows, cause):
    (folder / "workflow.json").write_text(json.dumps(OLD | config))
    backlog_file.write_text(f"title,status\n{rows}\n")
    before = contents(folder)

    reply = cli("migrate", folder, "--issues", backlog_file)

    assert (reply.code, contents(folder), workflows.registered()) == (2, before, [])
    assert cause in reply.err


def test_a_pulse_that_is_off_gets_no_time(cli, folder):
    (folder / "workflow.json").write_text(json.dumps(OLD | {"pulse": {"enabled": False}}))

    assert "Pulse stays off." in cli("migrate", folder).out

    assert workflows.registration("news").chosen_at is None


def test_a_secret_in_the_backlog_does_not_reach_the_ledger(cli, folder, backlog_file):
    (folder / ".env").write_text("MAIL_LOGIN=swordfish-pie\n")
    backlog_file.write_text("title,status,detail\nswordfish-pie is refused,open,Tried swordfish-pie\n")

    cli("migrate", folder, "--issues", backlog_file)

    assert [(it.title, it.detail) for it in issues.open_issues("news")] == [("[hidden] is refused", "Tried [hidden]")]
