import pytest

from prefect_pulse.ledger import workflows
from prefect_pulse.tasks.inspection import inspect

COLLECT = {"id": "collect", "run": "date +%N > a.txt", "outputs": ["a.txt"], "effects": "none"}
SEND = {"id": "send", "run": "cat ./a.txt data.txt >> sent", "needs": ["a.txt"], "effects": "outward"}
RENAMED = COLLECT | {"run": "date +%N > b.txt", "outputs": ["b.txt"]}
DATA = {"data.txt": ""}


def test_a_need_follows_a_renamed_output_with_an_undo_that_stands(make, pulse):
    pulse("run", make([COLLECT, SEND], files=DATA).id)
    news = make([RENAMED, SEND])
    edited = (news.folder / "plan.json").read_text()
    assert pulse("run", news.id).code == 1, "the old file is still there, and must not be sent"

    [rewired] = pulse("now", news.id, "--json").json["did_for_you"]

    assert (news.folder / "plan.json").read_text() == edited.replace("/a.txt", "/b.txt").replace('"a.txt"', '"b.txt"')
    assert pulse("now", news.id, "--json").json["last_pass"]["modules"][1]["status"] == "skipped"
    assert pulse("undo", rewired["id"]).code == 0
    status = pulse("now", news.id, "--json").json
    assert (news.folder / "plan.json").read_text() == edited
    assert [issue["step"] for issue in status["issues"]["open"]] == ["send"]
    assert len((news.folder / "sent").read_text().splitlines()) == 1


def test_what_cannot_be_rewired_stays_due_until_the_owner_marks_it_reviewed(make, pulse):
    news = make([SEND])
    for _ in range(2):
        status = pulse("now", news.id, "--json").json
        assert (status["last_pass"]["status"], status["last_pass"]["modules"][0]["status"]) == ("partial", "completed")
    [question] = status["needs_you"]

    pulse("answer", question["id"], "reviewed")

    status = pulse("now", news.id, "--json").json
    assert (status["last_pass"]["status"], status["last_pass"]["modules"][0]["status"]) == ("completed", "skipped")


def test_an_issue_closes_with_its_question_when_the_reference_holds_again(make, pulse):
    news = make([{"id": "work", "run": "sh work.sh"}], files={"work.sh": "true"})
    pulse("now", news.id)
    (news.folder / "work.sh").unlink()
    assert len(pulse("now", news.id, "--json").json["needs_you"]) == 1
    (news.folder / "work.sh").write_text("true")

    status = pulse("now", news.id, "--json").json

    assert (status["needs_you"], [issue["disposition"] for issue in status["issues"]["closed"]]) == ([], ["fixed"])


def test_a_missing_deployment_is_a_fault(make, prefect):
    [breakage] = inspect(make([{"id": "sync", "deployment": "crm/never-deployed"}])).breakages

    assert "crm/never-deployed, which Prefect does not have" in breakage.message


def test_a_name_that_is_written_in_the_script_is_not_rewired(make):
    send = SEND | {"run": "python send.py"}
    make([COLLECT, send], files={"send.py": "import reader", "reader.py": "open('a.txt')"})

    [breakage] = inspect(make([RENAMED, send])).breakages

    assert breakage.repair is None
    assert "Change the name in reader.py" in breakage.message


def test_a_rename_that_was_never_seen_is_suggested_and_not_guessed(make):
    [breakage] = inspect(make([RENAMED, SEND])).breakages

    assert breakage.repair is None
    assert breakage.message.endswith('Did you mean b.txt, from step "collect"?')


def test_two_renames_in_a_row_lead_to_the_last_name(make):
    make([COLLECT, SEND])
    make([RENAMED, SEND])

    [breakage] = inspect(make([COLLECT | {"outputs": ["c.txt"]}, SEND])).breakages

    assert (breakage.repair.old, breakage.repair.new) == ("a.txt", "c.txt")


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        ({"steps": [SEND, COLLECT]}, "which no earlier step of the plan writes"),
        ({"steps": [COLLECT, SEND], "routes": {"r": ["send", "collect"]}}, 'no earlier step of route "r" writes'),
        ({"steps": [COLLECT], "routes": {"r": ["colect"]}}, 'names a missing step "colect".\nDid you mean "collect"?'),
        ({"steps": [{"id": "a", "prompt": "p.md"}]}, "runs p.md, which does not exist"),
        ({"schedules": [{"id": "s", "cron": "0 7 * * *", "route": "r"}]}, 'names a missing route "r"'),
    ],
)
def test_a_broken_reference_is_named_with_its_remedy(make, plan, message):
    [breakage] = inspect(make(**plan)).breakages

    assert message in breakage.message


@pytest.mark.parametrize(
    ("edit", "stale"),
    [
        ({"steps": [COLLECT | {"title": "New"}, SEND]}, []),
        ({"schedules": [{"id": "s", "cron": "0 7 * * *"}]}, []),
        ({"steps": [COLLECT, SEND | {"checks": ["true"]}]}, ["send"]),
        ({"routes": {"r": ["collect"]}}, ["collect"]),
    ],
)
def test_a_step_is_stale_only_when_what_it_does_has_changed(make, edit, stale):
    news = make([COLLECT, SEND])
    workflows.mark_reviewed(news.id, inspect(news).marks)

    assert inspect(make(**{"steps": [COLLECT, SEND]} | edit)).stale == stale


def test_a_step_can_be_marked_reviewed_after_the_owner_has_put_it_off(make, pulse):
    make([{"id": "send", "run": "true", "needs": ["gone.txt"]}])
    pulse("now", "news", "--module", "drift")
    pulse("answer", "d1", "later")

    assert (pulse("reviewed", "news", "sned").code, pulse("reviewed", "news", "send").code) == (2, 0)

    seen = pulse("now", "news", "--json").json
    assert (seen["last_pass"]["modules"][0]["status"], seen["issues"]["open"]) == ("skipped", [])
