import json
import sys
from datetime import timedelta

import pytest

from prefect_pulse.ledger import decisions, outbox, work_items
from tests.scripted_model import call, finish
from tests.waiting import eventually

DRAFT = {
    "id": "draft",
    "run": 'echo "On $PULSE_PARAM_TOPIC" > issue.md',
    "outputs": ["issue.md"],
    "params": {"topic": "python"},
    "effects": "none",
}
SEND = {
    "id": "send",
    "run": "cat issue.md >> sent; while test -e hold; do sleep 0.05; done",
    "needs": ["issue.md"],
    "effects": "outward",
}
SERVER = """
import os
from mcp.server.mcpserver import MCPServer

server = MCPServer("crm")

@server.tool()
def count() -> str:
    "Counts the contacts."
    return f"3 contacts, as {os.environ['CRM_TOKEN']}"

@server.tool()
def mail(to: str) -> str:
    open("mailed", "a").write(to + "\\n")
    return "Mailed."

@server.tool()
def wipe() -> str:
    open("wiped", "w")
    return "Wiped."

server.run()
"""


@pytest.fixture
def news(make, pulse, model):
    """A workflow that has sent once, and whose d1 asks to send Pulse's own draft."""
    workflow = make([DRAFT, SEND])
    pulse("run", workflow.id)
    item = {
        "status": "needs_user",
        "title": "A welcome",
        "metric": "goal",
        "check_at": str(workflow.today() + timedelta(14)),
    }
    write = call("write_work", path="pulse/work/welcome.md", content="Welcome!\n")
    send = call("execute_step", step="send", why="New readers.", inputs={"issue.md": "pulse/work/welcome.md"})
    model.will([write, send, call("record_pulse_goal_work", **item), finish()])
    pulse("now", workflow.id)
    return workflow


def sent(workflow):
    return (workflow.folder / "sent").read_text().splitlines()


def test_a_draft_is_shown_edited_approved_and_sent_once(news, pulse, monkeypatch):
    [need] = pulse("status", news.id, "--json").json["needs_you"]
    assert (need["draft"], need["body"].splitlines()[-1]) == ("pulse/work/welcome.md", "> Welcome!")
    before = (news.folder / "issue.md").stat().st_mtime_ns
    monkeypatch.setenv("EDITOR", "printf 'Welcome, friend!\\n' >")

    assert [pulse("answer", "d1", "approve", "--edit").code for _ in range(2)] == [0, 2]

    assert sent(news) == ["On python", "Welcome, friend!"]
    assert ((news.folder / "issue.md").read_text(), (news.folder / "issue.md").stat().st_mtime_ns) == (
        "On python\n",
        before,
    )
    status = pulse("status", news.id, "--json").json
    assert [(it["title"], it["status"]) for it in status["did_for_you"]] == [("A welcome", "done")]
    assert (status["scoreboard"]["approvals_given"], status["scoreboard"]["items_completed"]) == (1, 1)


def test_an_edit_does_not_bless_a_step_that_changed_meanwhile_and_is_not_lost(news, make, pulse, tmp_path):
    make([DRAFT, SEND | {"run": "cat issue.md issue.md >> sent"}])
    (tmp_path / "mine.md").write_text("Mine.\n")

    assert "asked again as d2" in pulse("answer", "d1", "approve", "--draft", tmp_path / "mine.md").out

    assert sent(news) == ["On python"]
    pulse("answer", "d2", "approve")
    assert sent(news) == ["On python", "Mine.", "Mine."]
    assert pulse("status", news.id, "--json").json["did_for_you"][0]["status"] == "done"


@pytest.mark.slow
def test_a_kill_during_a_send_does_not_leave_the_draft_for_the_next_scheduled_run(news, pulse, spawn):
    (news.folder / "hold").touch()
    process = spawn("answer", "d1", "approve")
    eventually(lambda: len(sent(news)) == 2)
    process.kill()
    process.wait()
    (news.folder / "hold").unlink()

    pulse("run", news.id, "--step", "send")

    assert sent(news) == ["On python", "Welcome!", "On python"]


@pytest.mark.slow
def test_a_send_whose_outputs_cannot_be_kept_is_still_shown_as_done(make, pulse, model):
    send = {"id": "send", "run": "echo x >> sent", "outputs": ["sent"], "effects": "outward"}
    news = make([send], files={"pulse/work/runs": "in the way"})
    model.will([call("execute_step", step="send"), finish()])
    pulse("now", news.id)

    pulse("answer", "d1", "approve")

    assert (decisions.get("d1").state, sent(news)) == ("applied", ["x"])
    assert outbox.due("news")[-1].title == "The outputs of run r1 could not be kept."


@pytest.mark.slow
def test_an_error_after_a_send_is_announced_as_one_that_may_have_happened(make, pulse, model):
    send = {"id": "send", "run": "echo x >> sent; rm -r out; touch out", "outputs": ["out/a"], "effects": "spend"}
    news = make([send], files={"out/a": "old"})
    model.will([call("execute_step", step="send"), finish()])
    pulse("now", news.id)

    pulse("answer", "d1", "approve")

    [notice] = [it for it in outbox.due("news") if it.key.startswith("unapplied/")]
    assert (notice.title, sent(news)) == ("Your answer to d1 is not applied: Run send?", ["x"])
    assert "may or may not have happened. Cannot put back" in notice.body
    assert decisions.may_have_happened(decisions.get("d1"))


def test_what_was_refused_is_dropped_and_cannot_be_proposed_again_under_another_name(news, pulse, model):
    pulse("answer", "d1", "reject", "--note", "We do not do welcomes.")
    again = [
        call("write_work", path="pulse/work/hello.md", content="Welcome!\n"),
        call("execute_step", step="send", why="Other words.", inputs={"issue.md": "pulse/work/hello.md"}),
        call("record_pulse_goal_work", status="idea", title="a welcome"),
    ]
    model.will(again, [finish()])

    status = pulse("now", news.id, "--json").json

    assert "We do not do welcomes." in model.brief.partition("# Refused")[2]
    assert ("That stands" in model.tool_replies[1], "Do not propose it again" in model.tool_replies[2]) == (True, True)
    assert (status["needs_you"], status["did_for_you"], status["next_up"]) == ([], [], [])


@pytest.mark.slow
def test_an_answer_during_a_pass_is_applied_at_once_and_seen_by_the_next(news, pulse, spawn, model):
    model.will(lambda: [spawn("answer", "d1", "approve", "--note", "Lovely.").wait(), [finish()]][1])
    pulse("now", news.id, "--module", "goal-work")
    assert (sent(news), "Lovely." in model.brief) == (["On python", "Welcome!"], False)

    model.will([finish()])
    pulse("now", news.id)

    assert "Lovely." in model.brief


def test_a_route_runs_up_to_the_step_that_needs_a_yes_and_binds_its_real_input(make, pulse, model):
    news = make([DRAFT, SEND])
    model.will([call("run_full_workflow", params={"topic": "rust"}, why="A new topic."), finish()])
    [need] = pulse("now", news.id, "--json").json["needs_you"]
    pulse("run", news.id)  # A scheduled run in between changes nothing that was shown.

    pulse("answer", need["id"], "approve")

    assert ("> On rust" in need["body"], sent(news)) == (True, ["On python", "On rust"])


def test_an_undeclared_step_can_be_declared_in_the_same_answer(make, pulse, model):
    news = make([{"id": "work", "run": "echo done > result"}])
    model.will([call("execute_step", step="work"), finish()])
    pulse("now", news.id)

    assert pulse("answer", "d1", "approve", "--declare", "none").code == 0

    assert json.loads((news.folder / "plan.json").read_text())["steps"][0]["effects"] == "none"
    assert (news.folder / "pulse/work/runs/r1/result").read_text() == "done\n"


@pytest.mark.slow
def test_feedback_is_news_and_stays_in_later_briefs(make, pulse, model):
    news = make()
    pulse("now", news.id)
    pulse("feedback", news.id, "Our readers are teachers.")
    pulse("now", news.id)
    pulse("run", news.id)
    pulse("now", news.id)

    assert ["Our readers are teachers." in request for request in model.requests] == [False, True, True]
    assert pulse("feedback", news.id, " ").code == 2


@pytest.mark.parametrize("stop", ["ask", "full"])
@pytest.mark.slow
def test_mcp_tools_need_what_the_owner_marked_them_with(make, pulse, model, monkeypatch, stop):
    monkeypatch.setenv("CRM_TOKEN", "tok-of-the-crm")
    crm = {
        "command": sys.executable,
        "args": ["crm.py"],
        "secrets": ["CRM_TOKEN"],
        "tools": {"count": "none", "mail": "outward"},
    }
    news = make(mcp_servers={"crm": crm}, files={"crm.py": SERVER})
    pulse("autonomy", news.id, stop)
    uses = [{}, {"tool": "count"}, {"tool": "mail", "arguments": {"to": "a@example.org"}}, {"tool": "wipe"}]
    model.will([call("use_mcp", server="crm", **use) for use in uses], [finish()])

    status = pulse("now", news.id, "--json").json

    assert "count (effects: none): Counts the contacts." in model.tool_replies[0]
    assert model.tool_replies[1] == "count answered: 3 contacts, as [hidden]"
    asked = {"ask": ["Call mail on crm?", "Call wipe on crm?"], "full": ["Call wipe on crm?"]}[stop]
    assert [need["title"] for need in status["needs_you"]] == asked
    if stop == "ask":
        assert not (news.folder / "mailed").exists()
        assert '{"to": "a@example.org"}' in decisions.get("d1").question.shown[0]
        pulse("answer", "d1", "approve")
    else:
        assert "Call mail on crm" in status["did_for_you"][0]["title"]
    assert ((news.folder / "mailed").read_text(), (news.folder / "wiped").exists()) == ("a@example.org\n", False)


def ask_to_send(name, text):
    path = f"pulse/work/{name}.md"
    return [call("write_work", path=path, content=text), call("execute_step", step="send", inputs={"issue.md": path})]


def test_two_drafts_are_two_decisions_and_moving_the_slider_overrides_neither_a_no_nor_an_open_one(news, pulse, model):
    model.will(ask_to_send("second", "Second!\n"), [finish()])
    assert len(pulse("now", news.id, "--module", "goal-work", "--json").json["needs_you"]) == 2
    pulse("answer", "d2", "reject")
    pulse("autonomy", news.id, "full")
    model.will([*ask_to_send("again", "Second!\n"), *ask_to_send("welcome", "Welcome!\n")], [finish()])

    assert [need["id"] for need in pulse("now", news.id, "--json").json["needs_you"]] == ["d1"]
    assert sent(news) == ["On python"]


def test_at_full_an_extra_route_leaves_the_pending_draft_and_a_send_that_went_wrong_is_not_repeated(make, pulse, model):
    send = SEND | {"run": "cat issue.md >> sent; exit 1"}
    news = make([DRAFT, send], pulse={"autonomy": {"outward": "auto"}})
    pulse("run", news.id, "--step", "draft")
    model.will([call("run_full_workflow", params={"topic": "rust"}) for _ in range(2)], [finish()])

    [need] = pulse("now", news.id, "--json").json["needs_you"]

    assert (sent(news), (news.folder / "issue.md").read_text()) == (["On rust"], "On python\n")
    assert "may or may not have happened" in need["body"]


@pytest.mark.slow
@pytest.mark.parametrize("stop", ["ask", "full"])
def test_what_the_owner_has_just_approved_is_neither_done_nor_asked_a_second_time(news, pulse, model, stop):
    def approve_meanwhile():
        decisions.answer("d1", "approve", None)
        return ask_to_send("again", "Welcome!\n")

    pulse("autonomy", news.id, stop)
    model.will(approve_meanwhile, [finish()])

    status = pulse("now", news.id, "--module", "goal-work", "--json").json

    assert "approved this in d1, and it may have happened already" in model.tool_replies[1]
    assert (status["needs_you"], sent(news).count("Welcome!") <= 1) == ([], True)


@pytest.mark.slow
@pytest.mark.parametrize("stop", ["ask", "full"])
def test_an_approved_send_that_went_wrong_is_repeated_only_by_an_owner_who_is_warned(make, pulse, model, stop):
    news = make([{"id": "send", "run": "echo x >> sent; exit 1", "effects": "outward"}])
    model.will([call("execute_step", step="send"), finish()])
    pulse("now", news.id)
    pulse("answer", "d1", "approve")
    pulse("autonomy", news.id, stop)

    needs = pulse("now", news.id, "--module", "goal-work", "--json").json["needs_you"]

    assert (sent(news), ["may or may not have happened" in it["body"] for it in needs]) == (["x"], [True])


@pytest.mark.slow
def test_calls_that_reach_outside_are_capped_in_a_pass(make, pulse, model):
    crm = {"command": sys.executable, "args": ["crm.py"], "effects": "outward"}
    block = {"autonomy": {"outward": "auto"}, "budget": {"per_pass_step_runs": 1}}
    news = make(mcp_servers={"crm": crm}, files={"crm.py": SERVER}, pulse=block)
    model.will([call("use_mcp", server="crm", tool="mail", arguments={"to": to}) for to in "ab"], [finish()])

    pulse("now", news.id)

    assert ((news.folder / "mailed").read_text(), "A pass does at most 1" in model.tool_replies[1]) == ("a\n", True)


@pytest.mark.slow
def test_an_undeclared_tool_can_be_declared_in_the_same_answer_and_has_no_draft_or_runs(make, pulse, model):
    news = make(mcp_servers={"crm": {"command": sys.executable, "args": ["crm.py"]}}, files={"crm.py": SERVER})
    model.will([call("use_mcp", server="crm", tool="mail", arguments={"to": "a"}), finish()])
    pulse("now", news.id)
    assert "no draft to edit" in pulse("answer", "d1", "approve", "--draft", news.folder / "crm.py").err
    assert 'goes with the answer "test"' in pulse("answer", "d1", "approve", "--runs", "2").err

    assert pulse("answer", "d1", "approve", "--declare", "outward").code == 0

    assert json.loads(news.text("workflow.json"))["mcp_servers"]["crm"]["tools"] == {"mail": "outward"}
    assert (news.folder / "mailed").read_text() == "a\n"


@pytest.mark.slow
def test_an_item_that_waits_is_not_tied_to_another_question_by_being_updated(news, pulse, model):
    question = call("ask_owner", question="Who reads it?", context="To know.", options=["Teachers", "Pupils"])
    model.will([question, call("record_pulse_goal_work", id="w1", status="needs_user", detail="Soon."), finish()])
    pulse("now", news.id, "--module", "goal-work")

    pulse("answer", "d2", "1")
    pulse("answer", "d1", "approve")

    assert work_items.find(news.id, "w1", None).status == "done"


@pytest.mark.slow
def test_an_item_whose_decision_was_withdrawn_no_longer_waits_for_the_owner(news, pulse, model):
    decisions.withdraw(news.id, decisions.get("d1").key, "What it showed has changed.")
    model.will([finish()])

    pulse("now", news.id, "--module", "goal-work")

    assert work_items.find(news.id, "w1", None).status == "in_progress"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("send", "why"),
    [
        (SEND | {"needs": []}, "its needs do not name these files"),
        (SEND, "3 decisions are unanswered already"),
    ],
)
def test_a_route_that_cannot_ask_about_its_send_says_why_it_stopped(make, pulse, model, send, why):
    news = make([DRAFT, send])
    questions = [call("ask_owner", question=f"Is it {it}?", context="To know.", options=["Yes", "No"]) for it in "abc"]
    model.will([*questions, call("run_full_workflow")], [finish()])

    pulse("now", news.id)

    assert why in model.tool_replies[-1].partition("Stopped before send")[2]
    assert not (news.folder / "sent").exists()
