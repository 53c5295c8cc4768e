import json
from datetime import timedelta

import pytest
import time_machine
from prefect.client.schemas.filters import ArtifactFilter, FlowRunFilter

from prefect_pulse import clock
from prefect_pulse.flows.architecture import flow as architecture
from prefect_pulse.flows.pulse_pass import pulse_pass
from prefect_pulse.ledger import outbox, passes, timer
from tests.scripted_model import call, finish
from tests.waiting import eventually

FLAKY = {
    "id": "fetch",
    "run": "test ! -e down || { rm down; echo 'ConnectionError: port 8123'; exit 1; }",
    "effects": "none",
}
BROKEN = {"id": "fetch", "run": "echo x >> tries; python fetch.py", "effects": "none"}
RAISES = {"fetch.py": "import time\nraise KeyError(f'price at {time.time()}')"}


def modules(status):
    return [module["status"] for module in status["last_pass"]["modules"]]


def subflows(prefect, flow_run_id):
    found = prefect.read_flow_runs(flow_run_filter=FlowRunFilter(parent_flow_run_id={"any_": [flow_run_id]}))
    return [(run.name, run.state_name) for run in sorted(found, key=lambda run: run.start_time)]


def test_a_pass_is_four_subflows_in_order_and_a_summary_artifact(make, pulse, prefect):
    news = make(soul="## Rules\n- No ![x](http://example.org/x.png) <b>tags</b>")

    flow_run_id = pulse("now", news.id, "--json").json["last_pass"]["flow_run_id"]

    run = prefect.read_flow_run(flow_run_id)
    assert (run.name, run.state_name) == ("news: pass", "Completed")
    assert eventually(lambda: len(found := subflows(prefect, flow_run_id)) == 4 and found) == [
        ("news: Plan Drift", "Completed"),
        ("news: Goal Work", "Completed"),
        ("news: Architecture", "Skipped"),
        ("news: Technical", "Skipped"),
    ]
    [artifact] = prefect.read_artifacts(artifact_filter=ArtifactFilter(flow_run_id={"any_": [flow_run_id]}))
    assert [line for line in artifact.data.splitlines() if line.startswith("## ")][:3] == [
        "## Did for you",
        "## Needs you",
        "## Challenges",
    ]
    assert r"\!\[x\](http\://example.org/x.png) \<b\>" in artifact.data


def test_a_month_in_which_nothing_happens_makes_no_model_request(make, pulse, cli, model):
    news = make(metrics=[{"id": "signups"}, {"id": "ok", "source": {"builtin": "hours_since_good_run"}}])
    pulse("run", news.id)
    pulse("metric", "add", news.id, "signups", "5")
    model.will([call("write_work", path="pulse/work/a.md", content="A draft."), finish()])
    pulse("now", news.id)
    start = clock.now()

    for days in (1, 3, 7, 15, 31):
        with time_machine.travel(start + timedelta(days)):
            status = pulse("now", news.id, "--json").json
        assert (status["last_pass"]["model_requests"], modules(status)) == (0, ["skipped"] * 4)

    assert len(model.requests) == 1
    assert status["goal"]["state"] == "not_measured"


def test_news_that_only_code_has_read_waits_for_a_model(make, pulse, model, monkeypatch):
    news = make()
    with monkeypatch.context() as without:
        without.delenv("PULSE_MODEL")
        assert "Waiting for a model" in pulse("now", news.id).out
        assert modules(pulse("now", news.id, "--json").json) == ["skipped"] * 4

    pulse("now", news.id)

    assert "The workflow is new." in model.brief


def test_an_edit_by_the_owner_is_news(make, pulse):
    news = make()
    pulse("now", news.id)
    (news.folder / "soul.md").write_text("## Goals\n- More readers.")

    assert pulse("now", news.id, "--json").json["last_pass"]["modules"][1]["due_reason"] == "News: an edit to soul.md."


def test_a_module_that_fails_makes_the_pass_partial_and_the_later_ones_still_run(make, pulse, prefect, monkeypatch):
    news = make([{"id": "work", "run": "echo CONCERNS: odd"}])
    pulse("run", news.id)
    with monkeypatch.context() as broken:
        broken.setattr(architecture, "findings", lambda *_: 1 / 0)
        reply = pulse("now", news.id, "--json")

    assert (reply.code, modules(reply.json)) == (0, ["completed", "completed", "failed", "completed"])
    assert reply.json["last_pass"]["status"] == "partial"
    assert prefect.read_flow_run(reply.json["last_pass"]["flow_run_id"]).state_name == "Partial"
    assert modules(pulse("now", news.id, "--json").json) == ["skipped", "skipped", "completed", "skipped"]


def test_a_pass_on_an_unreadable_plan_fails_and_leaves_a_next_time(make, prefect):
    news = make()
    (news.folder / "plan.json").write_text("{")

    assert pulse_pass(news.id, return_state=True).is_failed()

    assert (passes.last(news.id).status, passes.last(news.id).reason[:9]) == ("failed", "plan.json")
    assert "broken" in timer.next_pulse(news.id, news.config.pulse.schedule).reason


@pytest.mark.slow
def test_a_killed_pass_shows_as_crashed_and_keeps_its_working_note(make, pulse, spawn, model):
    news = make()
    note = call("record_pulse_result", result="running", note_only=True, review_note="Half way.")
    process = spawn("now", news.id)
    model.will([note], lambda: process.kill() or "Too late.")
    process.wait()

    status = pulse("status", news.id, "--json").json

    assert (status["last_pass"]["status"], modules(status)[1]) == ("failed", "incomplete")
    assert status["next_pulse"]
    model.will([finish()])
    assert modules(pulse("now", news.id, "--json").json)[1] == "completed"
    assert "This review did not finish. Half way." in model.brief


@pytest.mark.slow
def test_a_second_pass_queues_and_a_thinking_model_delays_no_run(make, pulse, spawn, model):
    news = make()
    seen = {}

    def meanwhile():
        seen["run"] = spawn("run", news.id).wait()
        seen["second"] = spawn("now", news.id)
        seen["said"] = seen["second"].stdout.readline()
        return [finish()]

    model.will(meanwhile, [finish()])
    pulse("now", news.id)

    assert (seen["run"], seen["said"], seen["second"].wait()) == (0, "Waiting for another pass to end.\n", 0)
    assert passes.get(1).ended_at <= passes.get(2).started_at
    assert "Run r1: ok." in model.brief, "what happens during a pass is news for the next"


def test_a_module_that_is_switched_off_runs_only_when_named(make, pulse):
    news = make(pulse={"run_automatically": {"architecture_review": False}})
    pulse("run", news.id)

    assert modules(pulse("now", news.id, "--json").json)[2] == "skipped"
    status = pulse("now", news.id, "--module", "architecture", "--json").json
    assert modules(status) == ["skipped", "skipped", "completed", "skipped"]
    assert "work: 1 run, 0 bad, median" in pulse("notes", news.id).out


def test_pulse_off_stops_passes_and_not_runs(make, pulse):
    news = make(pulse={"enabled": False})

    assert (pulse("run", news.id).code, pulse("now", news.id).code) == (0, 2)
    assert pulse_pass(news.id, return_state=True).name == "Skipped"
    assert pulse("status", news.id, "--json").json["next_pulse"] is None


def test_a_failure_that_goes_away_on_a_retry_is_not_a_problem_until_it_recurs(make, pulse):
    news = make([FLAKY], files={"down": ""})
    pulse("run", news.id)

    status = pulse("now", news.id, "--json").json

    assert status["last_pass"]["status"] == "completed"
    assert [(issue["id"], issue["disposition"]) for issue in status["issues"]["closed"]] == [("i1", "not_a_problem")]
    (news.folder / "down").touch()
    pulse("run", news.id)
    status = pulse("now", news.id, "--json").json
    assert (status["last_pass"]["status"], [issue["id"] for issue in status["issues"]["open"]]) == ("partial", ["i1"])


def test_one_fault_is_one_issue_one_retry_and_one_notice_until_the_owner_mends_it(make, pulse):
    news = make([BROKEN], files=RAISES)
    pulse("run", news.id)
    pulse("run", news.id)

    for _ in range(2):
        [issue] = pulse("now", news.id, "--json").json["issues"]["open"]

    assert (issue["step"], "KeyError: 'price at" in issue["title"]) == ("fetch", True)
    assert (news.folder / "tries").read_text() == "x\n" * 3
    assert len(outbox.alarms(news.id)) == 1
    (news.folder / "fetch.py").write_text("")
    pulse("run", news.id)
    assert [it["disposition"] for it in pulse("now", news.id, "--json").json["issues"]["closed"]] == ["fixed"]
    assert outbox.alarms(news.id) == []


@pytest.mark.parametrize("care", [{"effects": "outward"}, {"effects": None}, {"secrets": ["HOME"]}])
def test_a_step_that_is_not_harmless_is_never_retried(make, pulse, care):
    news = make([BROKEN | care], files=RAISES, pulse={"autonomy": {"outward": "auto", "change": "auto"}})
    pulse("run", news.id)

    assert len(pulse("now", news.id, "--json").json["issues"]["open"]) == 1
    assert (news.folder / "tries").read_text() == "x\n"


def test_at_ask_first_a_retry_waits_for_a_yes(make, pulse):
    news = make([FLAKY], files={"down": ""}, pulse={"autonomy": {"run": "ask"}})
    pulse("run", news.id)

    [need] = pulse("now", news.id, "--json").json["needs_you"]

    assert (need["title"], need["options"]) == ("Retry fetch?", ["approve", "reject"])
    assert json.loads(pulse("answer", need["id"], "approve", "--json").out)["outcome"] == "Run r2: ok."
    assert pulse("now", news.id, "--json").json["issues"]["open"] == []


def test_a_retry_neither_overwrites_the_owners_file_nor_stands_in_for_other_parameters(make, pulse):
    draft = {"id": "draft", "run": "false > issue.md", "outputs": ["issue.md"], "effects": "none"}
    region = {"id": "region", "run": 'test "$PULSE_PARAM_AT" = us', "params": {"at": "us"}, "effects": "none"}
    news = make([draft, region])
    pulse("run", news.id, "--step", "draft")
    pulse("run", news.id, "--step", "region", "--param", "at=eu")
    (news.folder / "issue.md").write_text("By hand.")

    assert len(pulse("now", news.id, "--json").json["issues"]["open"]) == 2
    assert (news.folder / "issue.md").read_text() == "By hand."


def test_after_a_good_retry_its_leads_count_and_the_owner_is_offered_the_rest_of_the_run(make, pulse):
    fetch = FLAKY | {"run": f"{FLAKY['run']}; echo ERROR: one feed is down"}
    news = make([fetch, {"id": "send", "run": "touch sent", "effects": "outward"}], files={"down": ""})
    pulse("run", news.id)

    status = pulse("now", news.id, "--json").json

    assert ([it["title"] for it in status["needs_you"]], len(status["concerns"])) == (["Run the rest: send?"], 1)
    assert (pulse("answer", "d1", "approve").code, (news.folder / "sent").exists()) == (0, True)


def test_a_plain_setting_is_not_hidden_from_a_prompt_step_and_a_hidden_secret_is_a_concern(make, pulse, model):
    files = {
        ".env": "SITE=https://blog.example.org\nMAIL_PASS=correcthorse",
        "p.md": "Link https://blog.example.org/1 correcthorse",
    }
    model.will("Written.")

    reply = pulse("run", make([{"id": "draft", "prompt": "p.md"}], files=files).id)

    assert "Link https://blog.example.org/1 [hidden]" in model.brief
    assert "was hidden in this step's input" in reply.out


def test_a_workflow_can_be_forgotten_and_comes_back_when_it_is_used(make, pulse):
    news = make()

    assert (pulse("forget", news.id).code, pulse("status", "--json").json) == (0, [])
    pulse("check", news.folder)
    assert [it["id"] for it in pulse("status", "--json").json] == [news.id]
