import pytest

from prefect_pulse.flows.apply_answer import apply_answer
from prefect_pulse.ledger import decisions
from tests.scripted_model import call, finish
from tests.waiting import eventually

SEND = {"id": "send", "run": "sh send.sh", "needs": ["draft.md"], "effects": "outward"}
FILES = {"draft.md": "Hello\n", "send.sh": "cat draft.md >> sent; while test -e hold; do sleep 0.1; done"}
ASK_TO_SEND = [call("execute_step", step="send", why="It is ready.")]


@pytest.fixture
def news(make, pulse, model):
    """A workflow whose d1 asks to send the draft."""
    workflow = make([SEND], files=FILES)
    model.will(ASK_TO_SEND, [finish()])
    pulse("now", workflow.id)
    assert not (workflow.folder / "sent").exists()
    return workflow


def test_an_approval_is_applied_once_however_often_it_is_given(news, pulse, spawn):
    [need] = pulse("status", news.id, "--json").json["needs_you"]
    assert need["body"].endswith("send runs: sh send.sh\nIt reads draft.md\n> Hello")
    clicks = [spawn("answer", "d1", "approve") for _ in range(2)]

    assert sorted(click.wait() for click in clicks) == [0, 2]
    assert apply_answer("d1", return_state=True).name == "Skipped"
    assert (news.folder / "sent").read_text() == "Hello\n"


def test_the_flow_alone_cannot_answer(news):
    assert apply_answer("d1", return_state=True).name == "Skipped"
    assert decisions.get("d1").state == "open"


@pytest.mark.parametrize("edited", ["draft.md", "send.sh"])
def test_an_approval_is_asked_again_when_what_was_shown_changed(news, pulse, edited):
    (news.folder / edited).write_text(FILES[edited] + "\n")

    reply = pulse("answer", "d1", "approve")

    assert (reply.code, "asked again as d2" in reply.out, (news.folder / "sent").exists()) == (1, True, False)
    assert pulse("answer", "d2", "approve").code == 0
    assert (news.folder / "sent").exists()


def test_a_no_stands_until_the_facts_change(news, pulse, model):
    pulse("answer", "d1", "reject", "--note", "Too curt.")
    model.will(ASK_TO_SEND, [finish()])
    assert pulse("now", news.id, "--json").json["needs_you"] == []
    assert "Too curt." in model.tool_replies[0]

    (news.folder / "draft.md").write_text("Hello, dear reader\n")
    model.will(ASK_TO_SEND, [finish()])
    assert len(pulse("now", news.id, "--module", "goal-work", "--json").json["needs_you"]) == 1


@pytest.mark.slow
def test_an_answer_that_is_cut_off_is_never_repeated_without_asking(news, pulse, spawn):
    (news.folder / "hold").touch()
    process = spawn("answer", "d1", "approve")
    eventually((news.folder / "sent").exists)
    process.kill()
    process.wait()

    assert "may or may not have happened" in pulse("status", news.id, "--json").json["unapplied"][0]["outcome"]
    status = pulse("now", news.id, "--json").json
    assert ([need["id"] for need in status["needs_you"]], status["unapplied"]) == (["d2"], [])
    assert (news.folder / "sent").read_text() == "Hello\n"


def test_an_answer_that_never_started_is_applied_by_the_next_pass(news, pulse):
    decisions.answer("d1", "approve", None)

    pulse("now", news.id)

    assert (news.folder / "sent").read_text() == "Hello\n"


def test_unconfirmed_rules_are_asked_about_and_each_answer_edits_one_line(make, pulse):
    soul = "# Rules\n\n* Be brief.\n* [choice] No emoji.\n* [boundary] No spam.\n* [choice] No puns.\n"
    news = make(soul=soul)

    needs = pulse("now", news.id, "--json").json["needs_you"]

    assert [need["options"] for need in needs] == [
        ["confirm", "clarify"],
        ["confirm", "remove"],
        ["confirm", "clarify"],
    ]
    assert [pulse("answer", "d3", option).code for option in ("remove", "clarify")] == [2, 2]
    pulse("answer", "d1", "confirm")
    pulse("answer", "d2", "remove")
    pulse("answer", "d3", "clarify", "--note", "No mail without consent.")
    stamp = f"(user request, {news.today()})"
    assert (news.folder / "soul.md").read_text() == (
        f"# Rules\n\n* Be brief. {stamp}\n* [boundary] No mail without consent. {stamp}\n* [choice] No puns.\n"
    )
    assert pulse("status", news.id, "--json").json["next_pulse"]["reason"] == "you answered a decision"
    assert [need["rule"] for need in pulse("now", news.id, "--json").json["needs_you"]] == ["No puns."]
    (news.folder / "soul.md").write_text("")
    assert pulse("now", news.id, "--json").json["needs_you"] == []
