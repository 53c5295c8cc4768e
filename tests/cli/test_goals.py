import json
from datetime import date

import pytest

from prefect_pulse.ledger import workflows
from prefect_pulse.tasks import files
from tests.cli.dialogue import converse

SOUL = "<!-- ours -->\r\n# Objective\r\n* More readers\r\n\r\n# Rules\r\n* Be brief.\r\n\r\n# Notes\r\nA  café\r\n"
SIGNUPS = {"id": "signups", "name": "Sign-ups a day", "role": "primary", "kind": "level"}


def metrics():
    return {metric.id: metric for metric in workflows.open_by_id("news").config.metrics}


def test_each_flag_writes_to_its_section_and_rules_are_marked_as_the_owners(cli, make):
    workflow = make()
    goals = ["--goal", "Grow.", "--secondary", "Keep readers.", "--criterion", "Out on Tuesday."]
    rules = ["--boundary", "No spam.", "--choice", "Be brief.", "--rule", "Only Python."]
    saved = cli("goals", "news", *goals, *rules, "--json").json

    assert saved["primary"] + saved["secondary"] + saved["success_criteria"] == goals[1::2]
    assert [(rule["class"], rule["confirmed"]) for rule in saved["rules"]] == [
        ("boundary", True),
        ("choice", True),
        ("boundary", True),
    ]
    assert f"- [choice] Be brief. (user request, {workflow.today()})\n" in workflow.text("soul.md")
    assert cli("goals", "news", *goals, *rules).out.strip() == "Nothing changed."


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_rest_of_the_owners_files_stays_byte_for_byte(cli, make, encoding):
    folder = make().folder
    config = '{"id":"news",\r\n\t"metrics": [ {"id":"signups",  "target": 1} ] }'
    (folder / "soul.md").write_bytes(SOUL.encode(encoding))
    (folder / "workflow.json").write_bytes(config.encode(encoding))

    change = cli("goals", "news", "--goal", "Grow", "--metric", "signups", "--target", "40", "--json").json["change"]

    assert (folder / "soul.md").read_bytes() == SOUL.replace("readers", "readers\r\n* Grow").encode(encoding)
    assert (folder / "workflow.json").read_bytes() == config.replace("1", "40").encode(encoding)
    assert cli("undo", change).code == 0
    assert (folder / "soul.md").read_bytes() == SOUL.encode(encoding)


def test_the_owners_first_goal_and_metric_take_over_from_the_built_in_ones(cli, tmp_path):
    cli("init", tmp_path / "news", "--command", "true")
    reply = cli("goals", "news", "--goal", "Grow.", "--metric", "signups", "--target", "1.5k", "--by", "30 June 2099")

    soul = workflows.open_by_id("news").soul
    assert (soul.primary, soul.success_criteria) == (["Grow."], ["Every run succeeds."])
    assert [metric.id for metric in metrics().values() if metric.role == "primary"] == ["signups"]
    assert '"target_date": "2099-06-30"' in (tmp_path / "news/workflow.json").read_text()
    assert "target 1,500 by 2099-06-30" in reply.out
    assert "pulse metric import news signups FILE" in reply.out


def test_a_goal_or_rule_is_removed_whatever_its_letter_case_or_full_stop(cli, make):
    make(soul=SOUL)
    assert 'Did you mean "Be brief."?' in cli("goals", "news", "--remove", "Be breif").err

    left = cli("goals", "news", "--remove", "be brief", "--remove", "more readers.", "--json").json
    assert (left["primary"], left["rules"]) == ([], [])


def test_a_new_column_keeps_the_sources_other_choices_and_an_unreadable_file_is_pointed_out(cli, make):
    folder = make(metrics=[SIGNUPS | {"source": {"file": "a.csv", "labels": ["Topic"]}}]).folder
    reply = cli("goals", "news", "--metric", "signups", "--column", "New")

    source = json.loads((folder / "workflow.json").read_text())["metrics"][0]["source"]
    assert source == {"file": "a.csv", "labels": ["Topic"], "column": "New"}
    assert "a.csv: there is no such file" in reply.out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--target", "5"], "with --metric ID"),
        (["--metric", "signup", "--target", "5"], 'Did you mean "signups"?'),
        (["--metric", "signups", "--target", "1,234"], "could be 1234 or 1.234"),
        (["--metric", "signups", "--by", "01/02/2099"], "2099-01-02 or 2099-02-01"),
        (["--metric", "signups", "--by", "2020-01-01"], "has passed"),
        (["--metric", "signups", "--column", "New"], "--column goes with --file"),
        (["--metric", "page views"], "with no spaces"),
        (["--rule", " "], "cannot be empty"),
    ],
)
def test_one_wrong_flag_saves_nothing(cli, make, flags, message):
    workflow = make(metrics=[SIGNUPS])
    reply = cli("goals", "news", "--goal", "Grow.", *flags)

    assert (reply.code, workflow.text("soul.md")) == (2, "")
    assert message in reply.err


def test_showing_the_goals_does_not_wait_for_the_folder(cli, make, monkeypatch):
    make(soul=SOUL)
    monkeypatch.setattr(files, "turn_on", lambda *_: pytest.fail("it would wait for a run to end"))

    assert "Be brief. (boundary, unconfirmed)" in cli("goals", "news").out


def test_the_dialogue_asks_again_after_a_slip_and_keeps_the_other_answers(cli, make, monkeypatch):
    make()
    metric = ["Followers", "total", "level", "", "lots", "2 000", "01/02/2099", "1st Feb 2099"]
    reply = converse(cli, monkeypatch, ["goals", "news"], ["Grow.", *metric, "-", "Be brief.", "choice", ""])

    soul, followers = workflows.open_by_id("news").soul, metrics()["followers"]
    assert "2099-01-02 or 2099-02-01" in reply.out
    assert (followers.kind, followers.target, followers.target_date) == ("level", 2000, date(2099, 2, 1))
    assert (soul.primary, [(rule.text, rule.kind) for rule in soul.rules]) == (["Grow."], [("Be brief.", "choice")])


def test_the_dialogue_changes_a_metric_that_is_there_and_adds_no_twin(cli, make, monkeypatch):
    make(metrics=[SIGNUPS])
    converse(cli, monkeypatch, ["goals", "news"], ["", "sign-ups a day", "", "", "50", "", ""])

    assert [(metric.id, metric.kind, metric.target) for metric in metrics().values()] == [("signups", "level", 50)]


def test_a_dialogue_that_is_cut_off_saves_nothing(cli, make, monkeypatch):
    workflow = make()

    assert converse(cli, monkeypatch, ["goals", "news"], ["Grow."]).code == 130
    assert workflow.text("soul.md") == ""


def test_an_undo_that_would_discard_later_edits_asks_first_and_can_itself_be_undone(cli, make, monkeypatch):
    workflow = make()
    cli("goals", "news", "--goal", "Grow.")
    (workflow.folder / "soul.md").write_text("By hand")

    assert "Add --force" in cli("undo", "c1").err
    converse(cli, monkeypatch, ["undo", "c1"], [""])
    assert workflow.text("soul.md") == "By hand"
    assert "pulse undo c2" in converse(cli, monkeypatch, ["undo", "c1"], ["yes"]).out
    assert workflow.text("soul.md") == ""
    cli("undo", "c2")
    assert workflow.text("soul.md") == "By hand"
