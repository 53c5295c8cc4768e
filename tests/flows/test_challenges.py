import random
from datetime import timedelta

import pytest
import time_machine

from prefect_pulse import clock
from prefect_pulse.ledger import observations, rule_tests, work_items
from prefect_pulse.metrics.observation import Observation
from tests.scripted_model import call, finish

SOUL = "## Rules\n- Only write about Python. (user request, 2026-09-01)\n- Never spam.\n- Keep it short.\n"
PICK = {"id": "pick", "run": 'echo "$PULSE_PARAM_TOPIC" >> topics', "params": {"topic": "python"}, "effects": "none"}
CLASSIFY = call("classify_rules", choices=["Only write about Python", "Keep it short."], boundaries=["Never spam."])


def challenge(**more):
    case = {"cost": "Readers.", "evidence": "Rust does 40% better.", "new_wording": "Write about Rust too."}
    return call(
        "challenge_rule", **{"rule": "Only write about Python.", "test_params": {"topic": "rust"}} | case | more
    )


def later(days):
    return time_machine.travel(clock.now() + timedelta(days))


def signups(workflow, days, level):
    dice = random.Random(str(days))
    values = [Observation(workflow.today() + timedelta(day), round(dice.gauss(level, 5))) for day in days]
    observations.replace_days(workflow.id, workflow.config.metric("signups"), values)


@pytest.fixture
def news(make, pulse, model):
    """A workflow with 120 days of sign-ups, whose d4 challenges the topic."""
    workflow = make([PICK], soul=SOUL, metrics=[{"id": "signups"}])
    signups(workflow, range(-120, 0), 100)
    model.will([challenge(), CLASSIFY, challenge()], [finish()])
    pulse("now", workflow.id)
    return workflow


def test_a_rule_is_classified_once_in_the_ledger_and_only_a_choice_is_challenged(news, pulse, model):
    status = pulse("status", news.id, "--json").json

    assert "not classified yet" in model.tool_replies[0]
    assert [rule["class"] for rule in status["rules"]] == ["choice", "boundary", "choice"]
    assert [need["options"] for need in status["needs_you"]] == [
        ["confirm", "clarify"],
        ["confirm", "remove"],
        ["keep", "test", "change"],
    ]
    assert (news.folder / "soul.md").read_text() == SOUL
    (news.folder / "soul.md").write_text(SOUL.replace("- Only", "- [boundary] Only") + "- New.")
    model.will([call("classify_rules", choices=["Never spam.", "Only write about Python."], boundaries=[])], [finish()])
    pulse("now", news.id)
    assert model.tool_replies == ["boundary: Never spam.\nboundary: Only write about Python."]


@pytest.mark.slow
def test_a_kept_rule_comes_back_only_with_new_evidence_set_against_the_answer(news, pulse, model):
    pulse("answer", "d4", "keep", "--note", "It is our name.")
    fresh = {"evidence": "Now 60% better.", "since_answer": "The name need not change."}
    model.will([challenge(**fresh)], [finish()])
    pulse("now", news.id)
    assert "kept this rule" in model.tool_replies[0]
    assert "It is our name." in model.brief

    model.will(
        [challenge(since_answer="Nothing."), challenge(evidence="Now 60% better."), challenge(**fresh)], [finish()]
    )
    with later(30):
        again = pulse("now", news.id, "--module", "goal-work", "--json").json["needs_you"][-1]

    assert ["It takes new evidence" in reply for reply in model.tool_replies] == [True, True, False]
    assert "It is our name.\nNew since then: The name need not change." in again["body"]


def test_a_test_lasts_its_runs_ends_by_itself_and_gets_its_verdict(news, pulse, model):
    pulse("answer", "d4", "test", "--runs", "2")
    assert "2 runs left" in pulse("status", news.id, "--json").json["rules"][0]["testing"]
    for day in (0, 7, 8):
        with later(day):
            pulse("run", news.id)

    assert (news.folder / "topics").read_text().split() == ["rust", "rust", "python"]
    assert (news.folder / "soul.md").read_text() == SOUL
    signups(news, range(14), 140)
    model.will([finish()])
    with later(14):
        [test] = [it for it in pulse("now", news.id, "--json").json["did_for_you"] if it["title"].startswith("Test")]
    assert (test["effect"], test["low"] < 0.4 < test["high"]) == ("worked", True)
    assert "worked +" in model.brief.partition("# Verdicts so far")[2]


def test_a_prompt_step_gets_the_variant_as_its_rule(make, pulse, model):
    soul = "## Rules\n- [choice] Only write about Python. (user request, 2026-09-01)"
    news = make([{"id": "draft", "prompt": "draft.md"}], files={"draft.md": "Write."}, soul=soul)
    model.will([challenge(test_params=None, test_runs=1), finish()], "Written.")
    pulse("now", news.id)
    pulse("answer", "d1", "test")

    briefs = [pulse("run", news.id) and model.brief for _ in range(2)]

    assert [brief.splitlines()[-1] for brief in briefs] == ["- Write about Rust too.", "- Only write about Python."]


@pytest.mark.slow
def test_items_are_judged_once_on_their_date_and_say_when_they_share_a_result(make, pulse, model):
    news = make(metrics=[{"id": "signups", "fresh_for": "60d"}])
    signups(news, range(-120, 0), 100)
    done = {
        "status": "done",
        "metric": "signups",
        "check_at": str(news.today() + timedelta(14)),
        "links": ["pulse/work/a.md"],
    }
    items = [call("record_pulse_goal_work", title=title, **done) for title in ("One", "Two")]
    model.will([call("write_work", path="pulse/work/a.md", content="Work."), *items], [finish()])
    assert "when a lift of" in pulse("now", news.id).out
    assert ("The smallest lift that could show" in model.brief, "could show" in model.tool_replies[1]) == (True, True)
    requests = len(model.requests)

    with later(14):
        early = pulse("now", news.id, "--json").json
    assert "w1: too early" in early["last_pass"]["modules"][1]["reason"]
    assert len(model.requests) == requests, "a date that only moves is nothing to think about"

    signups(news, range(14), 100)
    model.will(
        [call("record_pulse_goal_work", id="w1", status="done", check_at=str(news.today() + timedelta(60)))], [finish()]
    )
    with later(16):
        judged = pulse("now", news.id, "--json").json["did_for_you"]
    assert [it["effect"] for it in judged[:2]] == ["no_effect"] * 2
    assert 'shares this result with "One"' in judged[0]["effect_reason"]
    assert "judged as it was recorded" in model.tool_replies[0]


@pytest.mark.slow
def test_a_test_ends_at_its_first_bad_run(make, pulse, model):
    soul = "## Rules\n- [choice] Only write about Python. (user request, 2026-09-01)"
    news = make([PICK | {"run": 'test "$PULSE_PARAM_TOPIC" = python'}], soul=soul)
    model.will([challenge(), finish()])
    pulse("now", news.id)
    pulse("answer", "d1", "test")

    assert [pulse("run", news.id).code for _ in range(2)] == [1, 0]


@pytest.mark.slow
def test_a_rule_under_test_is_left_alone_and_the_test_ends_when_the_owner_edits_it(news, pulse, model):
    pulse("answer", "d4", "test")
    model.will([challenge(), call("record_pulse_goal_work", id="w1", status="dropped")], [finish()])
    pulse("now", news.id)
    assert ("under test" in model.tool_replies[0], "It ends by itself" in model.tool_replies[1]) == (True, True)

    (news.folder / "soul.md").write_text(SOUL.replace("Python", "Go"))
    model.will([finish()])
    pulse("now", news.id, "--module", "goal-work")

    item = work_items.find(news.id, "w1", None)
    assert (item.status, item.detail, rule_tests.active(news.id)) == ("dropped", "Its rule was edited.", [])


@pytest.mark.slow
def test_two_rules_are_not_tested_on_one_route_at_once(make, pulse, model):
    rules = ("Only write about Python.", "Keep it short.")
    news = make([PICK], soul="## Rules\n" + "".join(f"- [choice] {it} (user request, 2026-09-01)\n" for it in rules))
    model.will([*(challenge(rule=rule) for rule in rules), finish()])
    pulse("now", news.id)
    pulse("answer", "d1", "test")

    reply = pulse("answer", "d2", "test")

    assert "Another rule is under test" in reply.out + reply.err
    assert [test.rule for test in rule_tests.active(news.id)] == [rules[0]]


@pytest.mark.slow
def test_an_item_is_done_when_its_rule_is_changed_and_is_unclear_if_no_metric_measures_it(news, pulse, model):
    waits = {"status": "needs_user", "metric": "goal", "check_at": str(news.today() + timedelta(14)), "links": ["d4"]}
    model.will([call("record_pulse_goal_work", title="More topics", **waits), finish()])
    pulse("now", news.id, "--module", "goal-work")
    pulse("answer", "d4", "change")
    model.will([finish()])

    with later(15):
        pulse("now", news.id)

    item = work_items.find(news.id, "w1", None)
    assert (item.status, item.verdict, item.effect) == ("done", "unclear", {"reason": "No metric measures it."})
