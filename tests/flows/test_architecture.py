"""Architecture's proposals, and their check against later runs."""

from datetime import timedelta
from pathlib import Path

import pytest

from benchmarks.history import add_history
from prefect_pulse import clock
from prefect_pulse.flows.architecture.measuring import measured, unneeded_outputs
from prefect_pulse.ledger import charges, improvements, runs
from prefect_pulse.ledger.runs import StepResult
from prefect_pulse.ledger.tables import Charge, Run
from prefect_pulse.policy.runs import RunVerdict
from tests.scripted_model import call, finish

FETCH = {"id": "fetch", "run": "sh fetch.sh", "effects": "none", "checks": ["sh check.sh"]}
DRAFT = {"id": "draft", "run": "true", "effects": "none"}
FILES = {"fetch.sh": "sleep 100\necho done\n", "check.sh": "test 1 = 1\n"}
FULL = {"autonomy": {"run": "auto", "outward": "auto", "change": "auto"}}


def propose(**changes):
    edit = {"path": "fetch.sh", "old": "sleep 100", "new": "sleep 20", "step": "fetch", "measure": "seconds"}
    words = {"title": "Wait less", "why": "It waits longer than it must.", "expected": 20}
    return call("propose_improvement", **edit | words | changes)


def ran(workflow, times=6, status="ok", **seconds):
    for _ in range(times):
        for step, took in seconds.items():
            runs.record_whole(workflow, step, "", StepResult(RunVerdict(status), seconds=took))


@pytest.fixture
def slow(make):
    news = make([FETCH, DRAFT], files=FILES, pulse=FULL)
    ran(news, fetch=100, draft=5)
    return news


@pytest.fixture
def review(pulse):
    return lambda: pulse("now", "news", "--module", "architecture", "--json").json


@pytest.fixture
def asked(slow, review, model):
    model.will([propose(), finish()])
    [decision] = review()["needs_you"]
    model.will([finish()])
    return decision


def test_a_healthy_workflow_costs_no_request(make, review, model):
    ran(make([FETCH, DRAFT], files=FILES), fetch=30, draft=5)

    assert review()["last_pass"]["modules"][2]["reason"].endswith("nothing stands out.")
    assert model.requests == []


def test_without_a_model_the_report_names_what_stands_out_and_what_waits(slow, review):
    module = review()["last_pass"]["modules"][2]

    assert module["reason"].endswith("fetch takes 100 s, 95% of a run.")
    assert module["waiting"] == "Architecture finding the cause and proposing a change for fetch."


def test_even_at_full_a_proposal_is_a_decision_and_its_gain_is_checked_after_a_yes(slow, asked, review, pulse, model):
    assert "sleep 100" in model.brief
    assert (slow.folder / "fetch.sh").read_text() == FILES["fetch.sh"]
    for shown in ("fetch: 6 runs, 0 bad, median 100 s", "from 100 s a run to 20 s a run", "-sleep 100\n+sleep 20"):
        assert shown in asked["body"]

    pulse("answer", asked["id"], "approve")
    assert (slow.folder / "fetch.sh").read_text() == "sleep 20\necho done\n"
    ran(slow, 5, fetch=22)
    assert (improvements.to_check(slow), improvements.recent(slow.id, 5)[0].state) == (0, "approved")
    ran(slow, 1, fetch=22)
    assert improvements.to_check(slow) == 1

    [done] = review()["did_for_you"]

    figures = "100 s a run before, 20 s a run expected, 22 s a run now"
    assert done["title"] == f'The gain came after "Wait less". fetch: {figures}.'
    [view] = improvements.recent(slow.id, 5)
    assert (view.state, view.after, view.decision, view.figures) == ("met", 22, asked["id"], figures)
    assert (improvements.to_check(slow), len(model.requests)) == (0, 1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("later", "said"),
    [
        ({"fetch": 300}, "5 min a run now."),
        ({"times": 2, "status": "failed", "draft": 1}, "Since then 2 of 2 runs went wrong, against 0 of 12 before."),
    ],
)
def test_a_change_that_made_things_worse_comes_with_its_undo_and_is_in_the_next_brief(
    slow, asked, review, pulse, model, later, said
):
    pulse("answer", asked["id"], "approve")
    ran(slow, **later)

    [done] = review()["did_for_you"]

    words, _, change = done["title"].partition(" To take it back: pulse undo ")
    assert (words.startswith("It got worse"), words.endswith(said)) == (True, True)
    assert pulse("undo", change).code == 0
    assert (slow.folder / "fetch.sh").read_text() == FILES["fetch.sh"]
    ran(slow, fetch=900)
    review()
    assert "fetch, Wait less: worse (100 s a run before" in model.brief


@pytest.mark.slow
def test_a_no_stands_until_the_figure_has_grown_by_half(slow, asked, review, pulse, model):
    pulse("answer", asked["id"], "reject", "--note", "The feed asks for it.")
    review()
    assert len(model.requests) == 1

    for status in ("failed", "ok") * 2:
        ran(slow, 1, status, fetch=100)
    model.will([propose(new="sleep 10"), propose(measure="bad_share", expected=0)], [finish()])
    assert review()["needs_you"] == []
    assert [f"turned this down ({asked['id']})" in reply for reply in model.tool_replies] == [True, True]
    assert "The owner: The feed asks for it." in model.brief

    ran(slow, fetch=150)
    model.will([propose(), finish()])
    assert "from 2.5 min a run to 20 s a run" in review()["needs_you"][0]["body"]


@pytest.mark.slow
def test_a_proposal_whose_file_has_changed_is_withdrawn_and_its_step_looked_at_again(slow, asked, review, model):
    assert improvements.to_check(slow) == 0
    (slow.folder / "fetch.sh").write_text("sleep 100\necho finished\n")
    assert improvements.to_check(slow) == 1

    assert review()["needs_you"] == []

    assert (improvements.recent(slow.id, 1)[0].state, len(model.requests)) == ("withdrawn", 2)


@pytest.mark.slow
def test_a_proposal_is_refused_if_it_is_the_owners_to_make_or_could_not_be_checked(make, slow, review, model):
    make([FETCH, DRAFT, {"id": "new", "run": "date"}])
    refused = {
        "Only the plan, schedules": propose(path="check.sh", old="1 = 1", new="2 = 2"),
        "Only the owner sets": propose(path="plan.json", old="sh check.sh", new="true"),
        "must occur once": propose(old="sleep 5"),
        "could not show": propose(expected=90),
        "fewer than 6 runs": propose(step="new"),
        "is $0.0000 a run now": propose(measure="usd", expected=0),
    }
    model.will(list(refused.values()), [finish()])

    assert review()["needs_you"] == []
    assert [said for said, reply in zip(refused, model.tool_replies, strict=True) if said not in reply] == []


@pytest.mark.slow
def test_a_step_has_one_proposal_at_a_time_and_a_workflow_three(make, review, model):
    names = ["a", "b", "c", "d"]
    steps = [{"id": it, "run": f"sh {it}.sh", "timeout": "110s"} for it in names]
    ran(make(steps, files={f"{it}.sh": "sleep 100" for it in names}), **dict.fromkeys(names, 100))
    model.will([propose(step=it, path=f"{it}.sh") for it in ["a", *names]], [finish()])

    assert len(review()["needs_you"]) == 3
    assert "Two would blur each other" in model.tool_replies[1]
    assert "3 proposals are unanswered" in model.tool_replies[4]


@pytest.mark.slow
def test_taking_a_duplicate_out_of_its_route_is_checked_on_the_runs_without_it(make, review, pulse, model):
    news = make([DRAFT, DRAFT | {"id": "again"}], routes={"r": ["draft", "again"]})
    ran(news, draft=8, again=8)
    model.will(
        [propose(path="plan.json", old='"draft",\n      "again"', new='"draft"', step="again", expected=0), finish()]
    )
    pulse("answer", review()["needs_you"][0]["id"], "approve")
    ran(news, draft=8)

    review()

    [view] = improvements.recent(news.id, 5)
    assert (view.state, view.before, view.after, len(model.requests)) == ("met", 8, 0, 1)


@pytest.mark.slow
def test_a_change_that_is_undone_or_never_runs_does_not_wait_for_ever(slow, asked, pulse, monkeypatch):
    pulse("answer", asked["id"], "approve")
    later = clock.now() + timedelta(days=181)
    with monkeypatch.context() as patch:
        patch.setattr(clock, "now", lambda: later)
        assert [it.ending for it in improvements.closings(slow)] == ["unchecked"]

    pulse("undo", improvements.recent(slow.id, 1)[0].change)

    assert [it.ending for it in improvements.closings(slow)] == ["undone"]


def test_a_run_costs_what_its_step_was_charged_while_it_ran(make):
    news = make([FETCH, DRAFT], files=FILES)
    for origin, usd in (("owner", 0.25), ("extra", 9), ("owner", 0.5)):
        row = runs.start_step(runs.start(Run(workflow_id=news.id, origin=origin)), "fetch", "")
        for step in ("fetch", "fetch", None):
            charges.reserve(news, Charge(workflow_id=news.id, step=step, capped=False, tokens=1, usd=usd))
        runs.finish_step(news, row, StepResult(RunVerdict("ok")))

    assert [run.usd for run in measured(news)["fetch"].runs] == [0.5, 1]


def test_an_output_is_used_if_another_step_needs_or_names_it_or_it_is_published(make):
    steps = [
        {"id": "a", "run": "sh a.sh", "outputs": ["out/needed.txt", "named.txt", "idle.txt"]},
        {"id": "b", "run": "sh b.sh", "needs": ["out"]},
    ]

    assert unneeded_outputs(make(steps, files={"a.sh": "date > idle.txt", "b.sh": "cat named.txt"})) == {"idle.txt"}
    assert unneeded_outputs(make(steps, publish={"to": "site"})) == set()


@pytest.mark.slow
def test_500_steps_and_ten_years_leave_the_request_at_most_22000_characters(make, review, model):
    steps = [{"id": f"s{it}", "run": f"sh s{it}.sh {'x' * 300}", "timeout": "110s"} for it in range(500)]
    rules = "".join(f"- Line {number} {'word ' * 60} (user request, 2026-01-01)\n" for number in range(200))
    scripts = {f"s{it}.sh": f"echo {it} {'word ' * 30}\n" * 200 for it in range(500)}
    news = make(steps, files=scripts, soul=f"## Goals\n{rules}\n## Rules\n{rules}")
    add_history(news, 3653)
    ran(news, **{f"s{it}": 100 for it in range(20)})

    review()

    assert "s0 has taken 100 s of its 110 s limit" in model.brief
    assert len(model.requests[0]) <= 22_000


@pytest.mark.parametrize("module", ["plan_drift", "architecture"])
def test_the_prompt_is_under_1200_characters(pytestconfig, module):
    assert 0 < len(Path(pytestconfig.rootpath, "flows", module, "prompt.md").read_text()) < 1200
