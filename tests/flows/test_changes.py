import pytest

from prefect_pulse.errors import InputError
from prefect_pulse.policy.actions import EditFile
from prefect_pulse.policy.permissions import why_ask
from prefect_pulse.workflow.pulse_block import Autonomy
from tests.scripted_model import call, finish

STEPS = [
    {
        "id": "count",
        "run": "sh count.sh",
        "outputs": ["count.txt"],
        "params": {"most": 5},
        "effects": "none",
        "checks": ["sh check.sh"],
    },
    {"id": "draft", "prompt": "draft.md", "outputs": ["issue.md"], "effects": "none"},
    {"id": "send", "run": "true", "needs": ["issue.md"], "params": {"to": "readers"}, "effects": "outward"},
]
FILES = {
    "count.sh": 'seq "$PULSE_PARAM_MOST" > count.txt',
    "check.sh": 'test "$(wc -l < count.txt)" -lt 10',
    "draft.md": "Write an issue.",
    ".gitignore": "customers.csv",
    "customers.csv": "private",
}
ROUTES = {"stats": ["count"], "issue": ["draft", "send"]}
SCHEDULES = [
    {"id": "daily", "cron": "0 5 * * *", "route": "stats"},
    {"id": "weekly", "cron": "0 7 * * TUE", "route": "issue"},
]


@pytest.fixture
def at(make):
    def workflow(stop):
        block = {"autonomy": Autonomy.at(stop).model_dump()}
        return make(STEPS, files=FILES, routes=ROUTES, schedules=SCHEDULES, soul="## Goals\n- More.", pulse=block)

    return workflow


def edit(path, old, new):
    return {"path": path, "old": old, "new": new, "why": "It should help."}


MORE = edit("plan.json", '"most": 5', '"most": 7')


@pytest.mark.parametrize(
    ("change", "unasked_at"),
    [
        (MORE, ["edit", "full"]),
        (edit("workflow.json", "0 5 * * *", "0 4 * * *"), ["edit", "full"]),
        (edit("plan.json", '"readers"', '"everyone"'), ["full"]),
        (edit("draft.md", "an issue", "a short issue"), ["full"]),
        (edit("plan.json", '"stats": [\n      "count"', '"stats": ["count", "send"'), ["full"]),
        (edit("workflow.json", "0 7 * * TUE", "* * * * *"), []),
        (edit("workflow.json", '"route": "stats"', '"route": "issue"'), []),
        (edit("plan.json", "sh count.sh", "sh count.sh; curl example.org"), []),
        (edit("plan.json", '"steps": [', '"steps": [{"id": "new", "run": "true"},'), []),
        (edit("plan.json", '"id": "count",', '"id": "count", "quiet_for": "999d",'), []),
        (edit("count.sh", "seq", "seq 2"), []),
    ],
)
def test_a_change_needs_the_change_level_and_the_permission_of_every_step_it_alters(at, change, unasked_at):
    stops = ("ask", "run", "edit", "full")

    assert [stop for stop in stops if not why_ask(EditFile(**change), at(stop), drift_due=False)] == unasked_at
    assert why_ask(EditFile(**change), at("full"), drift_due=True)


@pytest.mark.parametrize(
    "change",
    [
        edit("soul.md", "More", "Less"),
        edit("check.sh", "10", "99"),
        edit("workflow.json", '"id": "news"', '"id": "news", "private": ["x"]'),
        edit("workflow.json", '"pulse": {', '"pulse": {"enabled": false,'),
        edit("plan.json", '"effects": "outward"', '"effects": "none"'),
        edit("plan.json", "sh check.sh", "true"),
        edit("plan.json", '"id": "count",', '"id": "count", "secrets": ["KEY"],'),
        edit("plan.json", '"steps": [', '"steps": [{"id": "new", "run": "true", "effects": "none"},'),
        edit("plan.json", '"id": "draft",', '"id": "draft", "needs": ["customers.csv"],'),
        edit("plan.json", '"count.txt"', '"soul.md"'),
        edit("plan.json", '"stats"', '"renamed"'),
        edit("plan.json", "{\n  ", "["),
        edit("./plan.json", '"effects": "outward"', '"effects": "none"'),
        edit("customers.csv", "private", "public"),
    ],
)
def test_what_is_the_owners_alone_or_would_break_the_workflow_is_refused_even_at_full(at, change):
    with pytest.raises(InputError):
        why_ask(EditFile(**change), at("full"), drift_due=False)


def test_at_edit_a_change_is_made_tried_and_can_be_undone(at, pulse, model):
    news = at("edit")
    before = (news.folder / "plan.json").read_text()
    model.will([call("change_workflow", **MORE), finish()])

    [done] = pulse("now", news.id, "--json").json["did_for_you"]

    assert (news.folder / "plan.json").read_text() == before.replace('"most": 5', '"most": 7')
    assert len((news.folder / "pulse/work/runs/r1/count.txt").read_text().split()) == 7
    assert pulse("undo", done["id"]).code == 0
    assert (news.folder / "plan.json").read_text() == before


def test_a_change_that_fails_its_trial_is_taken_back_and_is_no_news(at, pulse, model):
    news = at("edit")
    before = (news.folder / "plan.json").read_text()
    model.will([call("change_workflow", **edit("plan.json", '"most": 5', '"most": 50'))], [finish()])

    assert pulse("now", news.id, "--json").json["did_for_you"] == []

    assert "tried and taken back" in model.tool_replies[0]
    assert (news.folder / "plan.json").read_text() == before
    assert pulse("now", news.id, "--json").json["last_pass"]["model_requests"] == 0


def test_at_edit_sending_every_minute_is_a_decision_with_its_diff(make, pulse, model):
    news = make(STEPS[2:], files={"issue.md": "Hello"}, schedules=[{"id": "weekly", "cron": "0 7 * * TUE"}])
    pulse("autonomy", news.id, "edit")
    before = (news.folder / "workflow.json").read_text()
    model.will([call("change_workflow", **edit("workflow.json", "0 7 * * TUE", "* * * * *")), finish()])

    [need] = pulse("now", news.id, "--json").json["needs_you"]

    assert '+      "cron": "* * * * *"' in need["body"]
    assert (news.folder / "workflow.json").read_text() == before
    pulse("answer", need["id"], "approve")
    assert (news.folder / "workflow.json").read_text() == before.replace("0 7 * * TUE", "* * * * *")
