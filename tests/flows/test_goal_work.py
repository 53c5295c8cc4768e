import json
from datetime import date, timedelta

import pytest

from prefect_pulse import clock
from prefect_pulse.workflow.folder import BREAKDOWNS, EDITED
from tests.scripted_model import call, finish

SIGNUPS = {"id": "signups", "role": "primary"}
CHOICE = "## Constraints\n- [choice] Only write about Python. (user request, 2026-09-01)\n"
BOUNDARY = "- [boundary] Never invent a quote. (user request, 2026-09-01)\n"
COLLECT = {
    "id": "collect",
    "run": 'mkdir -p out; echo "$PULSE_PARAM_TOPIC" > out/items.txt; echo "$PULSE_PARAM_TOPIC" >> seen.txt',
    "outputs": ["out/items.txt"],
    "params": {"topic": "python"},
    "effects": "none",
}
SEND = {"id": "send", "run": "cat out/items.txt >> sent.txt", "needs": ["out/items.txt"], "effects": "outward"}


def soon():
    return str(clock.now().date() + timedelta(14))


def item(**fields):
    done = {"status": "done", "title": "Drafts", "metric": "signups", "check_at": soon(), "links": ["pulse/work/a.md"]}
    return call("record_pulse_goal_work", **done | fields)


def write(path="pulse/work/a.md"):
    return call("write_work", path=path, content="A draft.")


def goal_work(status):
    return status["last_pass"]["modules"][1]


def test_a_model_prepares_work_and_records_it_in_one_request(make, pulse, model):
    news = make(metrics=[SIGNUPS])
    model.will([write(), item(), item(status="idea", title="Later", links=[]), finish(reason="Wrote drafts.")])

    status = pulse("now", news.id, "--json").json

    assert (news.folder / "pulse/work/a.md").read_text() == "A draft."
    [done] = status["did_for_you"]
    assert (done["title"], done["metric"], done["check_at"]) == ("Drafts", "signups", soon())
    assert done["links"] == ["pulse/work/a.md"]
    assert [work["title"] for work in status["next_up"]] == ["Later"]
    assert (goal_work(status)["status"], goal_work(status)["reason"]) == ("completed", "Wrote drafts.")
    assert status["last_pass"]["model_requests"] == len(model.requests) == 1


def test_a_claim_that_code_cannot_see_is_refused(make, pulse, model):
    news = make(metrics=[SIGNUPS], files={"notes.md": "The owner's own."})
    claims = {
        "does not exist": item(links=["pulse/work/nothing.md"]),
        "links to work made for it": item(links=["notes.md"]),
        "no run": item(links=["r7"]),
        "needs metric and check_at": item(metric=None),
        "there is no metric": item(metric="revenue"),
        "must be after today": item(check_at=str(date(2020, 1, 1))),
        "links to an open decision": item(status="needs_user"),
    }
    model.will([write(), *claims.values()], [finish()])

    status = pulse("now", news.id, "--json").json

    for refusal, reply in zip(claims, model.tool_replies[1:], strict=True):
        assert refusal in reply
    assert status["did_for_you"] == []


def test_a_fourth_started_item_is_refused(make, pulse, model):
    news = make(metrics=[SIGNUPS])
    model.will([write(), *(item(title=f"Item {number}") for number in range(4))], [finish()])

    assert len(pulse("now", news.id, "--json").json["did_for_you"]) == 3
    assert "at most 3 items" in model.tool_replies[-1]


@pytest.mark.parametrize("ending", [[], [item(title="Malformed", status="finished"), finish()]])
def test_a_turn_with_no_result_is_incomplete_and_keeps_its_good_findings(make, pulse, model, ending):
    news = make(metrics=[SIGNUPS])
    model.will([write(), item(), *ending], "All done!")

    status = pulse("now", news.id, "--json").json

    assert (status["last_pass"]["status"], goal_work(status)["status"]) == ("partial", "incomplete")
    assert [work["title"] for work in status["did_for_you"]] == ["Drafts"]
    model.will([finish()])
    assert goal_work(pulse("now", news.id, "--json").json)["status"] == "completed"
    assert "The workflow is new." in model.brief


def test_an_extra_run_replaces_nothing_that_a_scheduled_run_uses(make, pulse, model):
    news = make([COLLECT, SEND], metrics=[SIGNUPS])
    pulse("run", news.id)
    model.will([call("run_full_workflow", params={"topic": "rust; touch x"}), item(links=["r2"])], [finish()])

    status = pulse("now", news.id, "--json").json

    assert (news.folder / "pulse/work/runs/r2/out/items.txt").read_text() == "rust; touch x\n"
    assert [(news.folder / name).read_text() for name in ("out/items.txt", "seen.txt", "sent.txt")] == ["python\n"] * 3
    assert "The owner is asked in d1" in model.tool_replies[0]
    assert status["did_for_you"][0]["links"] == ["r2"]
    assert goal_work(pulse("now", news.id, "--json").json)["status"] == "skipped", "Pulse's own run is not news"


def test_at_full_an_outward_step_runs_and_its_outputs_are_kept(make, pulse, model):
    post = {
        "id": "post",
        "run": "echo x >> posted; wc -l < posted > receipt",
        "outputs": ["receipt"],
        "effects": "outward",
    }
    news = make([post, {"id": "file", "run": "true", "needs": ["receipt"]}])
    pulse("run", news.id)
    pulse("autonomy", news.id, "full")
    model.will([call("execute_step", step="post", why="Once more."), finish()])

    pulse("now", news.id)

    assert (news.folder / "posted").read_text() == "x\nx\n"
    assert (news.folder / "receipt").read_text().strip() == "2", "its record of what it sent must stand"
    assert (news.folder / "pulse/work/runs/r2/receipt").read_text().strip() == "2"


def test_step_runs_are_capped_in_a_pass(make, pulse, model):
    news = make([COLLECT], pulse={"budget": {"per_pass_step_runs": 2}})
    model.will([call("execute_step", step="collect", why="Again.") for _ in range(3)], [finish()])

    pulse("now", news.id)

    assert ["at most 2 steps" in reply for reply in model.tool_replies] == [False, False, True]


def test_drift_withholds_only_running(make, pulse, model):
    news = make([COLLECT, {"id": "broken", "run": "python gone.py"}], metrics=[SIGNUPS])
    model.will([call("execute_step", step="collect", why="A new topic."), write(), item()], [finish()])

    status = pulse("now", news.id, "--json").json

    assert "Plan Drift has not cleared" in model.tool_replies[0]
    assert "Plan Drift: Found 1 step in order. Still broken: broken." in model.brief
    assert [work["title"] for work in status["did_for_you"]] == ["Drafts"]
    assert not (news.folder / "pulse/work/runs").exists()


def test_the_slider_is_read_again_before_each_action(make, pulse, model):
    news = make([COLLECT])

    def move_the_slider():
        (news.folder / "workflow.json").write_text(json.dumps({"id": "news", "pulse": {"autonomy": {"run": "ask"}}}))
        return [call("execute_step", step="collect", why="Why not."), finish()]

    model.will(move_the_slider)

    assert [need["kind"] for need in pulse("now", news.id, "--json").json["needs_you"]] == ["approval"]


def test_no_tool_leaves_the_folder_or_writes_outside_its_work(make, pulse, model, tmp_path):
    news = make(
        [{"id": "post", "run": "true", "needs": ["pulse/work/queue"]}], soul=CHOICE, files={"pulse/work/queue/a": "a"}
    )
    (tmp_path / "outside.txt").write_text("not for the model")
    (news.folder / "link.txt").symlink_to(tmp_path / "outside.txt")
    (news.folder / "pulse/work/out").symlink_to(tmp_path)
    (news.folder / "pulse/work/soul.md").symlink_to(news.folder / "soul.md")
    outside = ["../outside.txt", str(tmp_path / "outside.txt"), "link.txt", "pulse/work/out/outside.txt", "a\0b"]
    not_work = ["soul.md", "pulse/work/../../soul.md", "pulse/work/soul.md", "pulse/work", "pulse/work/queue/b"]
    reads = [call(tool, path=path) for tool in ("read_file", "list_files") for path in outside]
    too_big = call("write_work", path="pulse/work/big", content="x" * 1_000_001)
    model.will([*reads, *map(write, outside + not_work), too_big], [finish()])

    pulse("now", news.id)

    [note] = pulse("notes", news.id, "--json").json["strategic_review"]
    assert note["refused_calls"] == 21
    assert "not for the model" not in "".join(model.requests)
    assert (tmp_path / "outside.txt").read_text() == "not for the model"
    assert (news.folder / "soul.md").read_text() == CHOICE


def test_a_long_file_is_read_in_pages_that_cannot_split_a_secret(make, pulse, model, monkeypatch):
    monkeypatch.setenv("MAIL_PASS", "correct-horse-battery")
    text = "." * 15_990 + "correct-horse-battery" + " the end"
    news = make([{"id": "send", "run": "true", "secrets": ["MAIL_PASS"]}], files={"log.txt": text})
    model.will([call("read_file", path="log.txt", offset=offset) for offset in (0, 16_000)], [finish()])

    pulse("now", news.id)

    assert model.tool_replies[0].endswith("**********\n[19 more bytes: offset=16000]")
    assert model.tool_replies[1] == "*********** the end"


def test_a_choice_can_be_challenged_and_a_boundary_cannot(make, pulse, model):
    news = make(soul=CHOICE + BOUNDARY)
    case = {"cost": "Readers.", "evidence": "The breakdown.", "new_wording": "Write about Python and Rust."}
    model.will(
        [call("challenge_rule", rule=rule, **case) for rule in ("Never invent a quote.", "Only write about Python")],
        [finish()],
    )

    summary = pulse("now", news.id).out

    assert "A boundary is never challenged" in model.tool_replies[0]
    assert "pulse answer d1 change" in summary.partition("Challenges")[2]
    assert [rule["challenged"] for rule in pulse("status", news.id, "--json").json["rules"]] == [True, False]
    pulse("answer", "d1", "change")
    changed = f"- [choice] Write about Python and Rust. (user request, {news.today()})\n"
    assert (news.folder / "soul.md").read_text() == f"## Constraints\n{changed}{BOUNDARY}"


def test_no_more_is_asked_while_three_decisions_lie_unanswered(make, pulse, model):
    news = make()
    questions = [
        call("ask_owner", question=f"Is it {it}?", context="To know.", options=["Yes", "No"]) for it in "aabcd"
    ]
    model.will(questions, [finish()])

    assert [need["title"] for need in pulse("now", news.id, "--json").json["needs_you"]] == [
        "Is it a?",
        "Is it b?",
        "Is it c?",
    ]

    pulse("answer", "d1", "2", "--note", "Never that.")
    model.will(questions[:1], [finish()])
    pulse("now", news.id)
    assert "Never that." in model.brief
    assert "That stands." in model.tool_replies[0]


@pytest.mark.parametrize("proposed", ["2020-01-01", "2999-01-01", "whenever"])
def test_a_proposed_time_is_clamped_to_the_guards_with_the_reason(make, pulse, model, proposed):
    news = make()
    model.will([finish(next_pulse_at=proposed, next_pulse_reason="the rate settles")])

    chosen = pulse("now", news.id, "--json").json["next_pulse"]

    assert clock.now() < clock.datetime.fromisoformat(chosen["at"]) <= clock.now() + timedelta(days=7)
    assert "propos" in chosen["reason"]


def test_a_fair_proposal_becomes_the_next_time(make, pulse, model):
    news, day = make(), clock.now().date() + timedelta(3)
    model.will([finish(next_pulse_at=f"{day}T09:30", next_pulse_reason="the open rate settles")])

    assert pulse("now", news.id, "--json").json["next_pulse"] == {
        "at": f"{day}T09:30:00Z",
        "reason": "the open rate settles",
    }


def test_every_view_of_the_state_answers(make, pulse, model):
    steps = [{"id": "work", "run": "echo CONCERNS: few items; echo METRIC: signups=7"}]
    news = make(steps, metrics=[SIGNUPS], pulse={"run_automatically": {"technical_review": False}})
    pulse("run", news.id)
    views = [call("get_pulse_state", view=view) for view in ("module", "goal_work", "step_concerns")]
    drift = call("get_pulse_state", view="review_notes", module="plan_drift_review", run="p1")
    model.will([item(status="idea", links=[]), *views, drift, call("get_goal_metrics"), call("list_files")], [finish()])

    pulse("now", news.id)

    _, module, items, concerns, notes, metrics, files = model.tool_replies
    assert json.loads(module)["concerns"][0]["text"] == json.loads(concerns)[0]["text"] == "few items"
    assert json.loads(items)[0]["title"] == "Drafts"
    assert json.loads(notes)[0]["note"] == "Found 1 step in order."
    assert f"{news.today()} {news.today():%a} 7" in metrics
    assert "plan.json" in files


def test_a_step_that_names_its_folder_in_full_gets_no_extra_run_and_one_with_its_own_python_does(
    make, pulse, model, tmp_path
):
    pinned = COLLECT | {"id": "pinned", "run": f"cd {tmp_path}/news && echo new > out/items.txt"}
    news = make(
        [pinned, {"id": "own", "run": ".venv/bin/tool", "effects": "none"}],
        files={"out/items.txt": "old", ".venv/bin/tool": "true"},
    )
    (news.folder / ".venv/bin/tool").chmod(0o755)
    model.will([call("execute_step", step=name) for name in ("pinned", "own")], [finish()])

    pulse("now", news.id)

    assert ("by its full path" in model.tool_replies[0], model.tool_replies[1][:11]) == (True, "Run r1: ok.")
    assert (news.folder / "out/items.txt").read_text() == "old"


def test_spelling_out_a_default_does_not_get_round_a_no(make, pulse, model):
    news = make([COLLECT | {"effects": "outward"}])
    model.will([call("execute_step", step="collect"), finish()])
    pulse("now", news.id)
    pulse("answer", "d1", "reject")
    model.will([call("execute_step", step="collect", params={"topic": "python"})], [finish()])

    assert pulse("now", news.id, "--json").json["needs_you"] == []


@pytest.mark.slow
def test_a_call_that_cannot_be_followed_is_refused_with_its_reason(make, pulse, model):
    news = make(files={"a.txt": "abc", "a.png": "\0"}, mcp_servers={"crm": {"command": "true"}})
    ideas = [call("record_pulse_goal_work", status="idea", title=f"Idea {it}") for it in range(20)]
    questions = [call("ask_owner", question=f"Is it {it}?", context="To know.", options=["Yes", "No"]) for it in "ab"]
    calls = {
        "20 ideas are waiting": call("record_pulse_goal_work", status="idea", title="One more"),
        "which decision it waits on: d1, d2": item(status="needs_user", metric="goal", links=None),
        "has only 3 bytes": call("read_file", path="a.txt", offset=4),
        "not UTF-8 text": call("read_file", path="a.png"),
        "is the owner's": write(f"{EDITED}/d1/issue.md"),
        "is evidence": write(f"./{BREAKDOWNS}/a.md"),
        "printable characters": call("use_mcp", server="crm", tool="mail", arguments={"to": "a\u202eb"}),
        "has no metric": call("get_goal_metrics"),
        "plain text of at most": call("execute_step", step="work", params={"topic": "x" * 2001}),
    }
    model.will([finish(next_pulse_at=soon())], [*ideas, *questions, *calls.values()], [finish()])

    pulse("now", news.id)

    assert "go together" in model.tool_replies[0]
    replies = zip(calls, model.tool_replies[-len(calls) :], strict=True)
    assert [reply for reason, reply in replies if reason not in reply] == []
