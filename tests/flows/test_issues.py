"""How issues end when there is no patch, and what the model is not believed about."""

from datetime import timedelta

import pytest
import time_machine

from prefect_pulse import clock
from prefect_pulse.ledger import charges, fixes, issues, reviews, runs, triage
from prefect_pulse.ledger.runs import StepResult
from prefect_pulse.ledger.tables import Run
from prefect_pulse.policy.runs import RunVerdict
from tests.flows.broken import mend, patch
from tests.scripted_model import call, finish

slow = pytest.mark.slow
SENDS = [{"id": "send", "run": "python send.py", "effects": "outward"}]


def technical(pulse):
    return pulse("now", "news", "--module", "technical", "--json").json


def end(disposition, issue="i1"):
    return call("record_pulse_issue", issue=issue, disposition=disposition, reason="Renew the key.")


def crash(error, line="total += float(row[1])"):
    log = f'Traceback (most recent call last):\n  File "/srv/send.py", line 3, in main\n    {line}\n{error}\n'
    return StepResult(RunVerdict("failed", f"exited with code 1: {error}"), log)


def test_the_same_fault_in_other_words_is_the_same_issue_and_another_fault_is_not(make):
    workflow = make(SENDS)
    errors = [
        "ValueError: could not convert string to float: 'N/A'",
        "ValueError: could not convert string to float: '$5'",
    ]
    for result in (*map(crash, errors), crash("ValueError: bad date", "day = parse(row[0])")):
        runs.record_whole(workflow, "send", "", result)

    triage.file_bad_runs("news")

    assert [issue.title.rpartition(": ")[2] for issue in issues.open_issues("news")] == ["'$5'", "bad date"]


def test_saying_fixed_or_parking_an_issue_is_refused_and_it_stays_open(make, pulse, model):
    runs.record_whole(make(SENDS, files={"send.py": ""}), "send", "", crash("KeyError: 'price'"))
    labels = ["proposal_only", "queued_for_engineering", "awaiting_run", "blocked", "evidence_wait"]
    model.will(
        [end(word) for word in ("fixed", "not_a_problem", "platform_owned", *labels)],
        [finish(reason="Fixed it.")],
        "Done.",
    )

    seen = technical(pulse)

    said = [
        "only when a trial shows it",
        "data that it cannot handle",
        "Nothing in its log",
        *["No issue waits"] * 5,
        "i1 must end",
    ]
    assert [(words, reply) for words, reply in zip(said, model.tool_replies, strict=True) if words not in reply] == []
    assert (seen["last_pass"]["status"], [it["disposition"] for it in seen["issues"]["open"]]) == ("partial", [None])


@slow
def test_a_missing_secret_is_put_to_the_owner_with_no_request(make, pulse, model):
    make([{**SENDS[0], "secrets": ["SMTP_URL"]}], files={"send.py": ""})
    pulse("run", "news")

    seen = technical(pulse)

    assert ("SMTP_URL is not set" in seen["needs_you"][0]["title"], model.requests) == (True, [])
    assert (seen["last_pass"]["status"], seen["issues"]["open"][0]["disposition"]) == ("completed", "user_decision")


@slow
def test_an_outage_is_no_problem_once_and_the_second_time_the_owner_is_asked(make, pulse, model):
    workflow = make(SENDS, files={"send.py": ""})
    outage = crash("urllib.error.HTTPError: HTTP Error 503: Service Unavailable")
    runs.record_whole(workflow, "send", "", outage)
    model.will([end("not_a_problem"), finish()])
    assert technical(pulse)["issues"]["closed"][0]["disposition"] == "not_a_problem"

    runs.record_whole(workflow, "send", "", outage)
    model.will([end("not_a_problem")], [end("user_decision"), finish()])
    [asked] = technical(pulse)["needs_you"]

    assert ("come back before" in model.tool_replies[0], asked["body"]) == (True, "Renew the key.")
    pulse("answer", asked["id"], "again", "--note", "It is the new proxy.")
    assert fixes.is_wanted("news")
    technical(pulse)
    assert "The owner says: It is the new proxy." in model.brief


@slow
def test_faults_of_the_platform_are_in_the_doctors_register_and_not_in_the_owners_lists(
    make, pulse, model, monkeypatch
):
    workflow = make(SENDS, files={"send.py": ""})
    runs.record_whole(
        workflow,
        "send",
        "",
        StepResult(RunVerdict("lost", "was lost: its process died")),
        Run(workflow_id="news", origin="owner"),
    )
    model.will([end("platform_owned"), finish()])
    assert technical(pulse)["issues"] == {"open": [], "closed": []}
    monkeypatch.setattr(reviews, "record_result", lambda *_: 1 / 0)
    pulse("now", "news", "--module", "architecture")
    model.will("ok")

    said = pulse("doctor").out

    assert ('Step "send" was lost' in said, "Architecture raised ZeroDivisionError" in said) == (True, True)
    assert (pulse("issues", "news", "--json").json, fixes.is_wanted("news")) == ({"open": [], "closed": []}, False)


@slow
def test_a_fault_that_cannot_be_repaired_costs_three_tries_and_one_question_in_a_month(broken, pulse, model):
    workflow = broken()
    model.will(*[[patch('item.get("price")')], [finish()]] * 10)
    [bad] = runs.latest("news", "collect")
    started, fix_runs = clock.now(), 0
    for hours in (*range(0, 24, 4), *range(24, 24 * 31, 24 * 6)):
        with time_machine.travel(started + timedelta(hours=hours)):
            runs.record_whole(
                workflow, "collect", bad.fingerprint, StepResult(RunVerdict(bad.status, bad.reason), bad.excerpt)
            )
            if fixes.is_wanted("news") and not fixes.slot("news"):
                fix_runs += pulse("fix", "news").code == 0

    [asked] = technical(pulse)["needs_you"]

    assert (fix_runs, len(model.requests), asked["title"]) == (3, 6, 'Pulse could not repair "collect" in 3 tries.')
    assert charges.since("news", started).requests == 6, "the rest of the budget is Goal Work's"


@slow
def test_goal_works_result_stands_when_technical_cannot_repair(broken, pulse, model):
    broken()
    idea = call("record_pulse_goal_work", status="idea", title="Sell gift boxes")
    model.will([idea, finish(reason="One idea.")], [patch("None")], [finish(reason="No luck.")])

    seen = pulse("now", "news", "--json").json

    ends = {it["module"]: (it["status"], it["reason"]) for it in seen["last_pass"]["modules"]}
    assert (ends["strategic_review"], ends["technical_review"]) == (
        ("completed", "One idea."),
        ("completed", "No luck."),
    )
    assert (seen["last_pass"]["status"], seen["next_up"][0]["title"]) == ("partial", "Sell gift boxes")
    assert "Goal Work: One idea." in model.brief


@slow
def test_what_waits_on_the_budget_or_a_model_uses_no_try_and_starts_no_fix_run(broken, pulse, model, monkeypatch):
    workflow = broken(pulse={"budget": {"per_pass_requests": 0}})
    model.will(mend())
    assert "budget" in technical(pulse)["last_pass"]["modules"][-1]["reason"]
    monkeypatch.delenv("PULSE_MODEL")
    assert technical(pulse)["last_pass"]["modules"][-1]["waiting"] == "Technical repairing collect."
    pulse("run", "news")

    assert (issues.get("i1").tries, fixes.is_wanted("news"), model.requests) == (0, False, [])

    monkeypatch.setenv("PULSE_MODEL", "openai-chat:scripted")
    (workflow.folder / "workflow.json").write_text('{"id": "news"}')
    assert pulse("fix", "news", "--json").json["issues"]["closed"][0]["disposition"] == "fixed"


@slow
def test_a_change_to_the_plan_for_an_issue_follows_the_slider(make, pulse, model):
    workflow = make([{"id": "poll", "run": ": > new.txt", "outputs": ["new.txt"], "effects": "none"}])
    pulse("run", "news")
    model.will(mend('"quiet_for": "7d", "effects"', '"effects"', "plan.json"))

    asked = technical(pulse)["needs_you"][-1]

    assert (asked["title"], "quiet_for" in workflow.text("plan.json")) == ("Change plan.json?", False)
    pulse("answer", asked["id"], "approve")
    pulse("run", "news")
    assert technical(pulse)["issues"]["open"] == []


@slow
def test_the_brief_is_bounded_for_many_issues_long_logs_and_long_code(make, pulse, model):
    steps = [{"id": f"s{n}", "run": f"python s{n}.py", "effects": "outward"} for n in range(12)]
    workflow = make(steps, files={f"s{n}.py": "x = 1\n" * 100_000 for n in range(12)})
    for step in steps:
        noisy = StepResult(
            RunVerdict("failed", "exited with code 1"), "noise\n" * 1300, [f"Odd thing {c * 9} " * 20 for c in "ghijk"]
        )
        runs.record_whole(workflow, step["id"], "", noisy)
    model.will("I cannot.")

    technical(pulse)

    assert (model.brief.count("# Issue "), len(model.requests[0]) < 30_000) == (3, True)
