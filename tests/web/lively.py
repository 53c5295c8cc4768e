"""A newsletter some months into its life with Pulse, with one of everything that the page can show."""

import random
from datetime import timedelta

from prefect_pulse import clock
from prefect_pulse.ledger import concerns, decisions, issues, observations, repairs, workflows
from prefect_pulse.ledger.database import writing
from prefect_pulse.ledger.tables import Charge, Improvement, Lookup, Pass, Repair, Review, Run, StepRun, WorkItem
from prefect_pulse.metrics.observation import Observation
from prefect_pulse.policy.actions import EditFile, Option, Question, RunSteps, SetRule, StartTest, WritePatch
from prefect_pulse.policy.modules import ARCHITECTURE, DRIFT, GOAL_WORK, TECHNICAL
from prefect_pulse.policy.patches import Edit, Patch
from prefect_pulse.tasks import files
from prefect_pulse.tasks.binding import as_it_stands
from prefect_pulse.tasks.inspection import inspect

RULE, WORDING = "Give every topic an equal share of the issues.", "Give testing half of the issues."
SOUL = f"""\
## Goals
- 60 sign-ups a day by the summer.

## Constraints
- [boundary] Never invent a quote or a statistic. (user request, 2026-09-01)
- [choice] {RULE} (user request, 2026-09-01)
- [choice] Never ask readers to forward an issue.
"""
COLLECT = (
    'import json\n\nfeed = json.load(open("feed.json"))\ntitles = [item["title"] for item in feed]\nprint(titles)\n'
)
MENDED = COLLECT.replace('item["title"]', 'item.get("title") or item["headline"]')
WELCOME = "Subject: Five tips to start with\n\nWelcome! These are the five tips that readers saved most this year.\n"
STEPS = [
    {"id": "collect", "run": "python collect.py", "params": {"topic": "any"}, "effects": "none"},
    {"id": "send", "run": "cat issue.md >> sent", "needs": ["issue.md"], "effects": "outward"},
    {"id": "archive", "run": "touch archived"},
]
FILES = {
    "collect.py": COLLECT,
    "feed.json": '[{"headline": "Walrus"}]',
    "issue.md": "Today's tip.\n",
    "prompts/subject.md": "Write a subject line.\nKeep it under 90 characters.\nUse no emoji.\n",
    "pulse/work/welcome.md": WELCOME,
    "pulse/work/partners.csv": "Newsletter,Readers,Why it fits\nTested,12000,Same readers\nTyped,4300,Keen\n",
    "pulse/work/pitch.md": "# A swap\n\nWe each mention the other **once**.\n\n- They have 12,000\n- We have 3,100\n",
    "pulse/technical-review.md": "# Review\n\nThe feed was slow on Tuesday.\n",
}
NOTE = "Sign-ups follow **testing** issues.\n\n- The footer link held its lift.\n- I asked before sending."
_PARTS = ["", "/health", "/health?issues=closed", "/passes", "/passes/3", "/runs", "/runs/2", "/issues/1"]
_PARTS += ["/changes/c1", "/metrics/signups", "/files/pulse/work/pitch.md", "/files/pulse/work/partners.csv"]
PAGES = ["/", *(f"/w/news{part}" for part in _PARTS)]


def ago(**length):
    return clock.now() - timedelta(**length)


def add(row):
    with writing() as session:
        session.add(row)
    return row


def ask(workflow, kind, title, body, *options, module=GOAL_WORK, **more):
    asked = Question(kind=kind, key=title, title=title, body=body, options=list(options), **more)
    return decisions.ask(workflow.id, module, *as_it_stands(asked, workflow))


def ask_approval(workflow, title, body, action, **more):
    yes, no = Option(id="approve", label="Do it now", action=action), Option(id="reject", label="Do not do it")
    return ask(workflow, "approval", title, body, yes, no, recommendation="approve", **more)


def ask_about_a_patch(workflow):
    """An untested repair of "archive", whose issue waits for the answer."""
    issue = issues.raise_issue(workflow.id, TECHNICAL, "patch", "archive", 'Step "archive" exited with code 1', "")
    patch = Patch.on(workflow.folder, [Edit(path="feed.json", old="Walrus", new="Narwhal")])
    shown = {"summary": "A new name.", "diff": patch.diff(workflow.folder), "content": patch.model_dump()}
    repairs.add(
        Repair(workflow_id=workflow.id, issue_id=issue.id, key=patch.key, step="archive", state="proposed", **shown)
    )
    yes = Option(
        id="approve", label="Write it into my files", action=WritePatch(step="archive", patch=patch, proof=None)
    )
    options, title = [yes, Option(id="reject", label="No, leave it to me")], 'Repair step "archive" (untested)?'
    asked = Question(
        kind="approval", key=issue.subject, title=title, body=issue.title, options=options, recommendation="reject"
    )
    decision = decisions.ask(workflow.id, TECHNICAL, *as_it_stands(asked, workflow))
    issues.leave_to_owner(issue, f"A repair waits for your yes in {decision.ref}.")


def lively(make):
    """Its decisions: d1 sends a draft, d2 challenges a rule, d3 is about a rule, d4 has a diff, d5 is undeclared."""
    metric = {"id": "signups", "name": "Sign-ups a day", "role": "primary", "target": 60}
    metric["target_date"] = str((clock.now() + timedelta(110)).date())
    steps = [*STEPS, {"id": "subject", "prompt": "prompts/subject.md", "effects": "none"}]
    routes = {"issue": ["collect", "send"]}
    workflow = make(steps, files=FILES, soul=SOUL, routes=routes, label="Python tip of the day", metrics=[metric])
    workflows.mark_reviewed(workflow.id, inspect(workflow).marks)
    with files.turn_on(workflow.id) as folder:
        folder.write("Changed issue.md: it was too terse.", {"issue.md": b"Here is today's tip.\n"}, announced=True)
    for part in (_values, _decisions, _work, _history, _issues):
        part(workflow)
    return workflow


def _values(workflow):
    dice, days = random.Random(3), (day for day in range(100, 0, -1) if not 40 < day < 46)
    level = {day: dice.gauss(21 + 9 * (day < 62) + 8 * (day < 24), 2.5) for day in days}
    values = [Observation(workflow.today() - timedelta(day), round(value)) for day, value in level.items()]
    observations.replace_days(workflow.id, workflow.config.metric("signups"), values)


def _decisions(workflow):
    send = RunSteps(steps=["send"], purpose="extra", inputs={"issue.md": "pulse/work/welcome.md"})
    why = 'New readers hear nothing for a week. Pulse asks because step "send" changes something outside the folder.'
    ask_approval(workflow, "Run send?", why, send)
    test = StartTest(rule=RULE, wording=WORDING, route="issue", runs=2, params={"topic": "testing"})
    ask(
        workflow,
        "challenge",
        f'Is this rule worth its cost? "{RULE}"',
        "Cost: About 5 sign-ups a day.\nEvidence: Testing issues bring 31 sign-ups, against 21 for the rest.",
        Option(id="keep", label="Keep the rule"),
        Option(id="test", label="Test it for 2 runs", action=test),
        Option(id="change", label=f"Change it to: {WORDING}", action=SetRule(rule=RULE, how="reword", wording=WORDING)),
        recommendation="test",
        rule=RULE,
    )
    rule = "Never ask readers to forward an issue."
    confirm = Option(id="confirm", label="Yes, it is mine", action=SetRule(rule=rule, how="confirm"))
    reword = SetRule(rule=rule, how="reword")
    clarify = Option(id="clarify", label="Put it in my own words", action=reword, needs_note=True)
    body = "Your rules file, soul.md, does not say that you asked for it. It binds until you answer."
    ask(workflow, "question", f'Is this rule yours? "{rule}"', body, confirm, clarify, rule=rule)
    edit = EditFile(path="prompts/subject.md", old="90", new="50", why="Phones cut it off.")
    asked = ask_approval(workflow, "Ask for a shorter subject?", "It takes 12 s.", edit, module=ARCHITECTURE)
    gain = {"step": "subject", "title": "Ask for a shorter subject", "measure": "seconds", "before": 12, "expected": 7}
    add(Improvement(workflow_id=workflow.id, key=asked.key, **gain))
    why = 'Pulse asks because step "archive" does not declare its effects.'
    ask_approval(workflow, "Run archive?", why, RunSteps(steps=["archive"], purpose="extra"), module=TECHNICAL)


def _work(workflow):
    def item(title, status, days=0, **more):
        since = workflow.today() - timedelta(days)
        window = {"since": since, "check_at": since + timedelta(14)} if status == "done" else {}
        own = {"workflow_id": workflow.id, "metric": "signups", "updated_at": ago(days=max(0, days - 14))}
        add(WorkItem(title=title, status=status, **own, **window, **more))

    def effect(verdict, estimate, low, high):
        reason = f"Over 14 days, the metric was {estimate:+.0%} against what was expected."
        return {"verdict": verdict, "effect": {"estimate": estimate, "low": low, "high": high, "reason": reason}}

    item("Added a sign-up link to the footer", "done", 62, **effect("worked", 0.42, 0.28, 0.57))
    item("Shortened the landing page", "done", 38, **effect("no_effect", 0.02, -0.08, 0.11))
    item("Pitched a guest tip to three podcasts", "done", 24, **effect("worked", 0.26, 0.12, 0.41))
    links, detail = ["pulse/work/partners.csv", "pulse/work/pitch.md"], "Each has a pitch, ready to send."
    item("Found two newsletters to swap with", "done", 3, links=links, detail=detail, smallest_lift=0.14)
    item("Send a welcome issue to new readers", "needs_user", links=["d1", "pulse/work/welcome.md"])
    item("Publish the archive as a searchable page", "idea")
    item("Ask the most active readers for a testimonial", "idea")


def _history(workflow):
    own = {"workflow_id": workflow.id}
    for days, ending in ((3, "ok"), (2, "failed"), (1, "ok")):
        times = {"started_at": ago(days=days), "ended_at": ago(days=days, seconds=-48)}
        run = add(Run(origin="owner", route="issue", status=ending, flow_run_id=f"run-{days}", **own, **times))
        said = {"reason": "exited with code 1: KeyError: 'title'", "excerpt": "KeyError: 'title'"} if days == 2 else {}
        add(StepRun(run_id=run.id, origin="owner", step="collect", status=ending, seconds=1.2, **own, **times, **said))
        held = add(Pass(holder="", status="partial" if days == 2 else "completed", flow_run_id="flow", **own, **times))
        add(Charge(pass_id=held.id, capped=True, tokens=9000, usd=0.31, **own))
        done = {"status": "completed", "reason": "Prepared a welcome issue and a list of partners.", "note": NOTE}
        cut_off = {"status": "incomplete", "reason": "The budget ran out.", "note": "Half of the list is checked."}
        results = {
            DRIFT: {"status": "completed" if days == 3 else "skipped", "reason": "All four steps fit together."},
            GOAL_WORK: (cut_off if days == 2 else done) | {"requests": 4},
            ARCHITECTURE: {"status": "skipped", "reason": "It was reviewed less than 14 days ago."},
            TECHNICAL: {"status": "completed" if days == 2 else "skipped", "reason": "1 issue repaired."},
        }
        for module, result in results.items():
            review = add(Review(pass_id=held.id, module=module, due_reason="Run r1: ok.", **own, **times, **result))
            if module == GOAL_WORK:
                add(Lookup(review_id=review.id, kind="search", text="python newsletters that swap", **own))
    concerns.report(workflow.id, "collect", ["The feed had only one item."])


def _issues(workflow):
    title = "Step \"collect\" exited with code 1: KeyError: 'title'"
    broke = issues.raise_issue(workflow.id, TECHNICAL, "feed", "collect", title, "Traceback…\nKeyError: 'title'")
    with writing():
        issues.by_id(broke.id).began_at = ago(minutes=4)
    patch = Patch.on(workflow.folder, [Edit(path="collect.py", old=COLLECT, new=MENDED)])
    shown = {"summary": "The feed renamed title to headline.", "diff": patch.diff(workflow.folder), "proof": "replay"}
    kept = {"key": patch.key, "content": patch.model_dump(), "state": "proposed", "step": "collect"}
    repairs.put_in_force(repairs.add(Repair(workflow_id=workflow.id, issue_id=broke.id, **shown, **kept)))
    late = issues.raise_issue(workflow.id, TECHNICAL, "late", "send", 'Step "send" did not start on time', "")
    issues.set_aside(late, "Check whatever should have started it. This closes once the step runs again.")
