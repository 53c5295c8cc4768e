"""Plan Drift with a model: an edited step is read against its neighbours."""

import pytest

from benchmarks.history import add_history
from prefect_pulse.ledger import workflows
from prefect_pulse.policy.drift import Clearance
from prefect_pulse.tasks.inspection import inspect
from tests.scripted_model import call, finish

COLLECT = {"id": "collect", "run": "sh collect.sh", "outputs": ["items.csv"], "effects": "none"}
DRAFT = {"id": "draft", "run": "sh draft.sh", "needs": ["items.csv"], "checks": ["sh check.sh"], "effects": "none"}
ALONE = {"id": "alone", "run": "true"}
FILES = {
    "collect.sh": "echo title,url > items.csv\n",
    "draft.sh": "set -e\ngrep title items.csv\n",
    "check.sh": "test -s items.csv # the check\n",
    "items.csv": "title,url\nYesterday,a\n",
}
EDIT = {"collect.sh": "echo headline,url > items.csv\n"}
MISMATCH = call(
    "judge_step", step="collect", verdict="mismatch", path="draft.sh", quote="grep title", why="It is headline now."
)


def holds(step):
    return call("judge_step", step=step, verdict="holds")


@pytest.fixture
def news(make):
    made = make([COLLECT, DRAFT, ALONE], files=FILES)
    workflows.mark_reviewed(made.id, inspect(made).marks)
    return made


@pytest.fixture
def edited(news, make):
    return make([COLLECT, DRAFT, ALONE], files=EDIT)


@pytest.fixture
def drift(pulse):
    return lambda: pulse("now", "news", "--module", "drift", "--json").json


def stale():
    return inspect(workflows.open_by_id("news")).stale


def test_an_edited_step_is_read_in_one_request_that_shows_both_sides_and_the_last_output(edited, drift, model):
    model.will([holds("collect"), finish()])

    status = drift()

    assert (len(model.requests), stale(), status["last_pass"]["status"]) == (1, [], "completed")
    for shown in ("echo headline,url", "grep title", "# the check", "Yesterday,a", "not run since"):
        assert shown in model.brief


def test_a_new_step_a_route_a_check_and_a_step_with_no_neighbour_cost_no_request(news, make, drift, model):
    late = {"id": "late", "run": "cat items.csv", "needs": ["items.csv"]}
    steps = [COLLECT | {"params": {"a": 1}}, DRAFT, ALONE | {"run": "date"}, late]
    make(steps, files={"check.sh": "true"}, routes={"r": ["collect", "draft"]})
    assert len(stale()) == 4

    drift()

    assert (model.requests, stale()) == ([], [])


@pytest.mark.slow
def test_after_a_rename_only_the_step_that_the_owner_edited_is_read(make, drift, model):
    send = {"id": "send", "run": "cat a.txt", "needs": ["a.txt"]}
    made = make([{"id": "collect", "run": "date > a.txt", "outputs": ["a.txt"]}, send], files={"a.txt": "Monday"})
    workflows.mark_reviewed(made.id, inspect(made).marks)
    make([{"id": "collect", "run": "date > b.txt", "outputs": ["b.txt"]}, send])
    model.will([holds("collect"), finish()])

    status = drift()

    assert (len(model.requests), stale(), status["last_pass"]["status"]) == (1, [], "completed")
    assert "## a.txt\n````\nMonday" in model.brief


def test_a_mismatch_stands_for_free_until_a_consumer_is_edited_and_a_fresh_reading_closes_it(edited, drift, model):
    model.will([MISMATCH, finish()])
    [question] = drift()["needs_you"]
    assert question["body"].startswith('Step "collect" has a mismatch at draft.sh:2: grep title\nIt is headline now.')
    assert question["options"] == ["reviewed", "later"]
    assert (drift()["needs_you"], len(model.requests), stale()) == ([question], 1, ["collect"])

    (edited.folder / "draft.sh").write_text("grep headline items.csv\n")
    model.will([holds("collect"), holds("draft"), finish()])
    status = drift()

    assert "It is headline now." in model.brief
    assert (status["needs_you"], len(model.requests), stale()) == ([], 2, [])
    assert [issue["disposition"] for issue in status["issues"]["closed"]] == ["fixed"]


@pytest.mark.slow
def test_code_alone_closes_a_mismatch_only_when_the_edit_is_taken_back(edited, drift, model, monkeypatch):
    model.will([MISMATCH, finish()])
    drift()
    monkeypatch.delenv("PULSE_MODEL")
    (edited.folder / "collect.sh").write_text("echo heading,url > items.csv\n")

    status = drift()
    assert (len(status["issues"]["open"]), stale()) == (1, ["collect"])
    assert "reading collect again" in status["last_pass"]["modules"][0]["waiting"]

    (edited.folder / "collect.sh").write_text(FILES["collect.sh"])
    [closed] = drift()["issues"]["closed"]
    assert closed["resolution"] == "It is again as it was when last reviewed."


@pytest.mark.slow
def test_a_mismatch_that_the_owner_marks_reviewed_is_forgotten(edited, drift, pulse, model, monkeypatch):
    model.will([MISMATCH, finish()])
    pulse("answer", drift()["needs_you"][0]["id"], "reviewed")
    assert stale() == []
    monkeypatch.delenv("PULSE_MODEL")
    (edited.folder / "collect.sh").write_text("echo heading,url > items.csv\n")

    assert (drift()["issues"]["open"], stale()) == ([], [])


@pytest.mark.slow
def test_the_result_is_refused_until_each_step_has_a_verdict_at_a_real_place(edited, drift, model):
    mismatch = {"step": "collect", "verdict": "mismatch", "why": "It differs."}
    model.will(
        [finish()],
        [
            holds("alone"),
            call("judge_step", **mismatch),
            call("judge_step", **mismatch, path="items.csv", quote="title"),
            call("judge_step", **mismatch, path="draft.sh", quote="grep name"),
        ],
        "I give up.",
    )

    status = drift()

    refusals = ["No verdict yet on collect", "awaits no verdict", "needs path", "in the code of", "No line of draft.sh"]
    assert [said in reply for said, reply in zip(refusals, model.tool_replies, strict=True)] == [True] * 5
    assert (status["last_pass"]["modules"][0]["status"], stale()) == ("incomplete", ["collect"])


@pytest.mark.slow
@pytest.mark.parametrize("budget", [{}, {"per_pass_requests": 1}])
def test_a_model_that_cannot_answer_loses_nothing_and_leaves_the_owner_a_way_out(
    news, make, drift, pulse, model, budget
):
    make([COLLECT, DRAFT, ALONE | {"run": "date"}], files=EDIT, pulse={"budget": budget})
    model.will(401)

    [question] = drift()["needs_you"]

    assert (stale(), question["options"], len(model.requests)) == (["collect"], ["reviewed"], 0 if budget else 1)
    pulse("answer", question["id"], "reviewed")
    assert stale() == []


@pytest.mark.slow
def test_an_edit_made_while_the_model_reads_is_not_vouched_for(edited, drift, model):
    def meanwhile():
        (edited.folder / "collect.sh").write_text("echo heading,url > items.csv\n")
        return [holds("collect"), finish()]

    model.will(meanwhile)
    drift()

    assert stale() == ["collect"]


def test_a_mark_stored_by_an_earlier_version_still_holds(news):
    workflows.mark_reviewed(news.id, {step: Clearance.read(mark).whole for step, mark in inspect(news).marks.items()})

    assert stale() == []


@pytest.mark.slow
def test_500_edited_steps_and_ten_years_leave_the_request_at_most_28000_characters(make, drift, model):
    steps = [
        {"id": f"s{it}", "run": f"sh s{it}.sh {'x' * 300}", "outputs": [f"{it}.txt"], "needs": ["0.txt"] * bool(it)}
        for it in range(500)
    ]
    outputs = {f"{it}.txt": "row\n" * 9000 for it in range(10)}
    made = make(steps, files={f"s{it}.sh": "true" for it in range(500)} | outputs)
    workflows.mark_reviewed(made.id, inspect(made).marks)
    add_history(made, 3653)
    make(steps, files={f"s{it}.sh": f"echo {it} {'word ' * 30}\n" * 200 for it in range(500)})
    model.will([*(holds(f"s{it}") for it in range(8)), finish()])

    status = drift()

    assert all(f"echo {it} word" in model.brief for it in range(8))
    assert len(model.requests[0]) <= 28_000
    assert (len(model.requests), len(stale())) == (1, 492)
    assert status["last_pass"]["modules"][0]["reason"].endswith("492 edited steps left for the next pass.")
