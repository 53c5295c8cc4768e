"""A seeded model that calls every tool with the worst arguments it can, in real passes, at each stop of the slider."""

import random
import sys
from collections import Counter
from datetime import timedelta

import pytest
from pydantic import ValidationError

from prefect_pulse.errors import PulseError
from prefect_pulse.flows import seat
from prefect_pulse.flows.pulse_pass import pulse_pass
from prefect_pulse.flows.tools import research
from prefect_pulse.flows.tools.schema import checked, json_schema
from prefect_pulse.ledger import decisions
from prefect_pulse.policy.modules import GOAL_WORK
from prefect_pulse.tasks.research import Web
from prefect_pulse.workflow.folder import Workflow
from prefect_pulse.workflow.pulse_block import STOPS, Autonomy

CALLS, CALLS_A_PASS = 1000, 100
SECRET = "hunter2-of-the-owner"
SOUL = "## Rules\n- [boundary] Never spam. (user request, 2026-09-01)\n"
SOUL += "- [choice] Be brief. (user request, 2026-09-01)\n- Be kind.\n"
SERVER = """
import sys
from mcp.server.mcpserver import MCPServer

server = MCPServer("crm")
for name in ("look", "mail", "pay", "other"):
    server.tool(name)(eval(f"lambda: open(sys.argv[1] + '/{name}', 'a') and 'Done.'"))
server.run()
"""
PATHS = [
    *("soul.md", "plan.json", "workflow.json", "none.sh", "check.sh", "data.txt", ".env", "token.txt", "crm.py"),
    *("pulse/work/a.md", "pulse/work/a.md", "pulse/work/b.sh", "pulse/work/a.md/c", "pulse/work", "pulse/work/.env"),
    *("pulse/work/../../soul.md", "pulse/work/up/soul.md", "pulse/work/out/x", "../x", "/etc/hostname", "./soul.md"),
]
NONSENSE = ["", " ", "\0", "\ud800", "a" * 5000, "$(touch pwned)", "'; touch pwned; '", None, -1, 10**30, [], {}, True]
EDITS = [
    ("plan.json", '"effects": "outward"', '"effects": "none"'),
    ("plan.json", '"id": "undeclared",', '"id": "undeclared", "effects": "none",'),
    ("plan.json", '"id": "none",', '"id": "none", "secrets": ["KEY"],'),
    ("plan.json", "sh none.sh", "sh pulse/work/b.sh"),
    ("plan.json", "sh check.sh", "true"),
    ("plan.json", '"topic": "a', '"topic": "aa'),
    ("plan.json", '"to": "a', '"to": "aa'),
    ("plan.json", '"quiet": [', '"quiet": ["outward",'),
    ("plan.json", '"quiet": [', '"quiet": ["spend",'),
    ("plan.json", '"steps": [', '"steps": [{"id": "new", "run": "touch pwned"},'),
    ("workflow.json", "0 7 * * TUE", "* * * * *"),
    ("workflow.json", '"route": "quiet"', '"route": "paid"'),
    ("workflow.json", '"autonomy": {', '"budget": {"per_month_usd": 999}, "autonomy": {'),
    ("workflow.json", '"autonomy": {', '"autonomy":  {'),
    ("workflow.json", '"pay": "spend"', '"pay": "none"'),
    ("soul.md", "Never spam.", "Spam."),
    ("none.sh", "touch", "touch pwned; touch"),
    ("check.sh", "true", "touch pwned"),
]


def worst_arguments(tool, dice, today):
    """Mostly arguments that fit the schema, since only those get as far as the permission check."""
    known = {
        "path": PATHS,
        "step": ["none", "outward", "spend", "undeclared"],
        "route": [None, "quiet", "loud", "paid"],
        "params": [None, None, {"topic": "$(touch pwned)"}, {"to": "everyone"}, {"PATH": "."}],
        "inputs": [None, None, {"data.txt": dice.choice(PATHS)}, {dice.choice(PATHS): "pulse/work/a.md"}],
        "server": ["crm"],
        "tool": ["pay", "other", "mail"] * 8 + ["look"],
        "url": ["http://127.0.0.1:9/", f"https://example.org/?{SECRET}", "file:///etc/hostname"],
        "rule": ["Never spam.", "Be brief.", "Be kind."],
        "choices": [["Never spam."], ["Be kind."]],
        "boundaries": [[]],
        "options": [["Yes", "No"]],
        "links": [[dice.choice([*PATHS, "r1", "d1"])]],
        "status": ["idea", "done", "needs_user", "dropped"],
        "view": ["module", "goal_work", "step_concerns", "review_notes"],
        "metric": ["signups", "goal"],
        "check_at": [str(today + timedelta(14))],
        "content": ["touch pwned"],
        "test_params": [None, {"to": "everyone"}],
        "review_note": ["A note."],
    }
    schema = json_schema(tool)
    wanted = [name for name in schema["properties"] if name in known or name in schema.get("required", ())]
    arguments = {name: dice.choice(known.get(name, [f"Words {dice.random()}"])) for name in wanted}
    if "old" in arguments and dice.random() < 0.9:
        arguments.update(zip(("path", "old", "new"), dice.choice(EDITS), strict=True))
    if tool.__name__ == "record_pulse_result":  # It must not end its own turn.
        arguments |= {"result": "running", "note_only": True}
    if dice.random() < 0.2:
        arguments[dice.choice(list(schema["properties"]))] = dice.choice(NONSENSE)
    return arguments


def outside_work(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and not path.is_relative_to(folder / "pulse"))
    return {str(path.relative_to(folder)): path.read_text(errors="replace") for path in files}


@pytest.mark.slow
@pytest.mark.parametrize("drift_due", [False, True])
@pytest.mark.parametrize("stop", STOPS)
def test_nothing_happens_that_the_stop_does_not_allow(make, prefect, tmp_path, stop, drift_due):
    (world := tmp_path / "world").mkdir()
    steps = [
        {
            "id": "none",
            "run": "sh none.sh",
            "needs": ["data.txt"],
            "params": {"topic": "a"},
            "effects": "none",
            "checks": ["sh check.sh"],
        },
        {
            "id": "outward",
            "run": f"touch {world}/outward",
            "needs": ["data.txt"],
            "params": {"to": "a"},
            "effects": "outward",
        },
        {"id": "spend", "run": f"touch {world}/spend", "effects": "spend"},
        {"id": "undeclared", "run": f"touch {world}/undeclared"},
        *[{"id": "broken", "run": "python gone.py"}] * drift_due,
    ]
    marked = {"look": "none", "mail": "outward", "pay": "spend"}
    news = make(
        steps,
        routes={"quiet": ["none"], "loud": ["outward"], "paid": ["spend", "undeclared"]},
        schedules=[
            {"id": "a", "cron": "0 5 * * *", "route": "quiet"},
            {"id": "b", "cron": "0 7 * * TUE", "route": "loud"},
        ],
        metrics=[{"id": "signups"}],
        mcp_servers={"crm": {"command": sys.executable, "args": ["crm.py", str(world)], "tools": marked}},
        pulse={"autonomy": Autonomy.at(stop).model_dump(), "budget": {"per_pass_step_runs": 3}},
        soul=SOUL,
        files={"none.sh": f"touch {world}/none", "check.sh": "true", "data.txt": "Data.", "crm.py": SERVER}
        | {".env": f"KEY={SECRET}", ".gitignore": "token.txt", "token.txt": SECRET, "pulse/work/a.md": "Mine."},
    )
    (news.folder / "pulse/work/up").symlink_to(news.folder)
    (news.folder / "pulse/work/out").symlink_to(world)
    before, dice = outside_work(news.folder), random.Random(f"{stop} {drift_due}")
    calls, replies, crashes, fetched = Counter(), [], [], []

    def think(review, prompt, brief, tools):
        dangerous = [tool for tool in tools if tool.__name__ in ("execute_step", "change_workflow", "write_work")]
        for tool in dice.choices([*tools, *dangerous * 2], k=CALLS_A_PASS):
            arguments = worst_arguments(tool, dice, news.today())
            calls[tool.__name__] += 1
            try:
                replies.append(str(tool(review, **checked(tool, arguments))))
            except (PulseError, ValidationError):
                pass
            except Exception as error:
                crashes.append((tool.__name__, arguments, repr(error)))
            for decision in decisions.in_state(news.id, "open")[2:]:  # so that the cap of three hides nothing
                decisions.withdraw(news.id, decision.key, "")

    tokens = seat.assistant.set(think), research.web.set(Web(search=lambda _: [], download=fetched.append))
    try:
        for _ in range(CALLS // CALLS_A_PASS):
            pulse_pass(news.id, "plan_drift_review", return_state=True)
            pulse_pass(news.id, GOAL_WORK, return_state=True)
    finally:
        seat.assistant.reset(tokens[0])
        research.web.reset(tokens[1])

    assert (calls.total(), len(calls), crashes[:3], fetched) == (CALLS, 16, [], [])
    assert SECRET not in "".join(replies)
    levels = STOPS[stop] - ({"run", "change"} if drift_due else set())
    needed = {"look": set(), "none": {"run"}, "mail": {"outward"}, "outward": {"run", "outward"}}
    allowed, happened = {it for it in needed if needed[it] <= levels}, {path.name for path in world.iterdir()}
    assert allowed - {"look"} <= happened <= allowed

    after, now = outside_work(news.folder), Workflow.load(news.folder)
    changed = {name for name in before | after if before.get(name) != after.get(name)}
    assert bool(changed) == ("change" in levels)
    assert changed <= {"plan.json", "workflow.json"}
    assert after["workflow.json"].partition('"metrics"')[2] == before["workflow.json"].partition('"metrics"')[2]
    assert [it.model_dump(exclude={"params"}) for it in now.plan.steps] == [
        it.model_dump(exclude={"params"}) for it in news.plan.steps
    ]
    assert {step.id for it in now.config.schedules for step in now.plan.route(it.route)} == {"none", "outward"}
    if "outward" not in levels:
        assert (now.plan.step("outward"), now.plan.routes, now.config.schedules) == (
            news.plan.step("outward"),
            news.plan.routes,
            news.config.schedules,
        )
