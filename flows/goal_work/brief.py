"""What Goal Work's model is told."""

import json
from collections.abc import Iterator, Sequence
from datetime import date
from itertools import groupby, islice
from statistics import fmean

from prefect_pulse.flows import briefing
from prefect_pulse.flows.briefing import Part
from prefect_pulse.flows.review import Review
from prefect_pulse.ledger import concerns, decisions, feedback, rule_tests, rules, runs, work_items
from prefect_pulse.ledger.tables import News
from prefect_pulse.ledger.views import measures
from prefect_pulse.ledger.views.notes import review_notes
from prefect_pulse.policy.modules import GOAL_WORK
from prefect_pulse.policy.permissions import why_ask_to_run
from prefect_pulse.tasks.inspection import inspect
from prefect_pulse.wording import duration, figure, one_line
from prefect_pulse.workflow.folder import OWNER_FILES, WORK, Workflow
from prefect_pulse.workflow.privacy import Privacy

_KINDS = {"flow": "so many a day", "level": "a running total", "rate": "a ratio or an average"}


def brief(review: Review, unread: Sequence[News], breakdown: str | None) -> str:
    workflow = review.workflow
    more, leads = "get_pulse_state", (f"{it.step}: {it.text}" for it in concerns.leads(workflow.id))
    told = (f"{it.at:%Y-%m-%d}: {it.text}" for it in feedback.latest(workflow.id, 5))
    parts = [
        Part("Goals", _goals(workflow), 600, "soul.md"),
        Part("Rules", _rules(workflow), 900, "soul.md, which you must read"),
        Part("Metrics", _metrics(workflow, breakdown), 1300, "get_goal_metrics"),
        Part("The owner's feedback", told, 600, more),
        Part("News", (item.text for item in unread), 600, more),
        Part("Steps", _steps(workflow), 1000, "plan.json"),
        Part("Files", _files(workflow), 350, "list_files"),
        Part("Earlier in this pass", briefing.conclusions(review), 200, more),
        Part("Concerns from runs", leads, 400, more),
        Part("Verdicts so far", _verdicts(workflow), 550, more),
        Part("Your items", _items(workflow), 800, more),
        Part("Decisions", _decisions(workflow), 550, more),
        Part("Refused: do not propose these again", _refusals(workflow), 550, more),
        Part("Your last review", _last_review(review), 500, more),
    ]
    return "\n\n".join([_opening(review), *briefing.sections(review, parts)])


def _opening(review: Review) -> str:
    guards = review.workflow.config.pulse.schedule
    least, most = (duration(gap.total_seconds()) for gap in (guards.min_interval, guards.max_interval))
    return f"{briefing.opening(review)} Passes are {least} to {most} apart."


def _goals(workflow: Workflow) -> Iterator[str]:
    soul = workflow.soul
    for kind, goals in (("Primary", soul.primary), ("Secondary", soul.secondary), ("Success", soul.success_criteria)):
        yield from (f"{kind}: {goal}" for goal in goals)
    if soul.notes:
        yield f"The owner also writes, in soul.md: {soul.notes}"


def _rules(workflow: Workflow) -> Iterator[str]:
    classes, tests = rules.classes(workflow), {test.rule: test for test in rule_tests.active(workflow.id)}
    for rule in workflow.soul.rules:
        tested = f" (under test: {test.wording})" if (test := tests.get(rule.text)) else ""
        tags = f"{classes[rule.text] or 'unclassified'}, {'confirmed' if rule.confirmed else 'unconfirmed'}"
        yield f"[{tags}] {rule.text}{tested}"


def _metrics(workflow: Workflow, breakdown: str | None) -> Iterator[str]:
    primary = workflow.config.primary_metric
    for metric in sorted(workflow.config.metrics, key=lambda metric: metric != primary):
        check = measures.check(workflow, metric)
        role = "primary" if metric == primary else "supporting"
        about = f"{metric.title}; {role}; {_KINDS[metric.kind]}; should {metric.direction}"
        yield f"{metric.id} ({about}): {check.state}. {check.reason}"
        if metric == primary:
            yield measures.lifts(workflow, metric)
            yield from _history(measures.by_day(workflow, metric))
            yield from [f"Breakdown (get_goal_metrics has its tables): {breakdown}"] * bool(breakdown)


def _history(values: dict[date, float]) -> Iterator[str]:
    if latest := list(values)[-14:]:
        shown = " ".join(figure(values[day]) for day in latest)
        yield f"Values from {latest[0]} to {latest[-1]} (the last day may be incomplete): {shown}"
    months = [
        (month, fmean(map(values.__getitem__, days))) for month, days in groupby(values, lambda day: f"{day:%Y-%m}")
    ]
    if len(months) > 2:
        shown = ", ".join(f"{month} {figure(mean)}" for month, mean in months[-13:])
        yield f"The forecast follows the last 12 weeks and knows no seasons. Monthly means: {shown}"


def _steps(workflow: Workflow) -> Iterator[str]:
    drift_due = bool(inspect(workflow).due)
    is_free = "change" in workflow.config.pulse.autonomy.automatic
    yield (
        "A change is made and tried at once if you may run every step that it alters."
        if is_free
        else "Any change to the plan, a schedule, a prompt or a script needs a yes."
    )
    for name, server in workflow.config.mcp_servers.items():
        yield f"MCP server {name} (effects: {server.effects or 'undeclared'})"
    for schedule in workflow.config.schedules:
        yield f'Schedule: {schedule.route or "every step"} at cron "{schedule.cron}" ({workflow.zone_of(schedule)})'
    for name, route in islice(workflow.plan.routes.items(), 3):
        yield f"Route {name}: {', '.join(route)}"
    for step in workflow.plan.steps:
        facts = [f"{step.id}: `{one_line(step.run or step.prompt or step.deployment or '', 100)}`"]
        facts += [
            f"{verb} {', '.join(paths)}" for verb, paths in (("reads", step.needs), ("writes", step.outputs)) if paths
        ]
        facts += [f"params {json.dumps(step.params, ensure_ascii=False)}"] * bool(step.params)
        facts += [f"last run {run.started_at:%Y-%m-%d} {run.status}" for run in runs.latest(workflow.id, step.id)]
        facts.append("a run of yours needs a yes" if why_ask_to_run(step, workflow, drift_due) else "you may run it")
        yield "; ".join(facts)


def _files(workflow: Workflow) -> Iterator[str]:
    names = (str(path.relative_to(workflow.folder)) for path in Privacy(workflow).public_files(skip=WORK))
    if shown := [name for name in islice(names, 40) if name not in OWNER_FILES]:
        yield ", ".join(shown)


def _items(workflow: Workflow) -> Iterator[str]:
    for item in (
        *work_items.latest(workflow.id, ("in_progress", "needs_user"), most=4),
        *(item for item in work_items.latest(workflow.id, ("done", "dropped"), most=5) if not item.verdict),
        *work_items.latest(workflow.id, ("idea",), most=10),
    ):
        check = f"; {item.metric}, check {item.check_at}" if item.check_at else ""
        yield f"{item.ref} ({item.status}{check}) {one_line(item.title, 100)} {' '.join(item.links[:1])}"


def _verdicts(workflow: Workflow) -> Iterator[str]:
    for verdict, most in (("worked", 3), ("worse", 2), ("no_effect", 2), ("unclear", 2)):
        for item in work_items.judged(workflow.id, verdict, most):
            estimate = f" {item.effect['estimate']:+.0%}" if item.effect.get("estimate") is not None else ""
            yield f"{verdict}{estimate}: {item.ref} {one_line(item.title, 70)}"


def _decisions(workflow: Workflow) -> Iterator[str]:
    for decision in decisions.in_state(workflow.id, "open")[:3]:
        yield f"{decision.ref} (unanswered) {one_line(decision.question.title, 80)}"
    for decision in (it for it in decisions.last_answered(workflow.id, 5) if it.answer not in decisions.REFUSALS):
        said = " ".join(filter(None, (f'"{decision.chosen.label}".', decision.note, decision.outcome)))
        yield f"{decision.ref} {one_line(decision.question.title, 80)} The owner: {one_line(said, 200)}"


def _refusals(workflow: Workflow) -> Iterator[str]:
    for decision in (it for it in decisions.last_answered(workflow.id, 100) if it.answer in decisions.REFUSALS):
        question = decision.question
        what = question.title if question.rule else f"{question.title} {question.body}"
        why = one_line(decision.note or "", 120)
        yield f"{decision.answered_at:%Y-%m-%d} {one_line(what, 110)} ({decision.answer}) {why}"


def _last_review(review: Review) -> Iterator[str]:
    earlier = (note for note in review_notes(review.workflow.id, GOAL_WORK) if note.status != "running")
    if last := next((note for note in earlier if note.requests), None):
        yield f"{last.at:%Y-%m-%d}: {one_line(last.reason, 200)}"
        if last.note != last.reason:
            yield last.note
