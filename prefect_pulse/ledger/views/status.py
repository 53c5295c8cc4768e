"""Everything that an owner wants to know about a workflow, as one typed model."""

from datetime import date, datetime, tzinfo
from typing import Literal

from pydantic import Field

from prefect_pulse.ledger import (
    changes,
    charges,
    concerns,
    decisions,
    issues,
    outbox,
    passes,
    repairs,
    reviews,
    rule_tests,
    rules,
    runs,
    serving,
    timer,
    work_items,
)
from prefect_pulse.ledger.health import FAILING
from prefect_pulse.ledger.recovery import sweep
from prefect_pulse.ledger.tables import Change, Decision, Pass, PassStatus, Repair, ReviewStatus, WorkItem
from prefect_pulse.ledger.views import measures
from prefect_pulse.ledger.views.scoreboard import Scoreboard, scoreboard
from prefect_pulse.ledger.views.upkeep import Issues, Week, issue_lists, repair_view, week
from prefect_pulse.ledger.views.view import View
from prefect_pulse.metrics.goal_check import GoalState
from prefect_pulse.policy.modules import Module
from prefect_pulse.policy.runs import Status as RunStatus
from prefect_pulse.policy.schedule import NextPulse
from prefect_pulse.wording import count, moment
from prefect_pulse.workflow.folder import WORK, Workflow
from prefect_pulse.workflow.pulse_block import Stop

MOST = 10


class Goal(View):
    text: str | None
    metric: str | None = None
    name: str | None = None
    state: GoalState = "not_measured"
    reason: str = "No metric measures it. Add one with pulse goals."


class ModuleView(View):
    module: Module
    status: ReviewStatus
    reason: str
    due_reason: str
    waiting: str | None


class RunView(View):
    id: str
    status: RunStatus
    started_at: datetime


class PassView(View):
    id: str
    kind: Literal["pass", "fix"]
    status: PassStatus
    reason: str
    started_at: datetime
    model_requests: int
    cost_usd: float
    flow_run_id: str | None
    modules: list[ModuleView]


class Need(View):
    id: str
    kind: Literal["approval", "challenge", "question"]
    title: str
    body: str
    options: list[str]
    labels: dict[str, str]
    needs_note: list[str]
    recommendation: str | None
    rule: str | None
    draft: str | None
    """The file that can be edited before approving."""


class Unapplied(View):
    id: str
    title: str
    outcome: str


class Work(View):
    id: str
    title: str
    at: datetime
    detail: str = ""
    status: str = "done"
    done_on: date | None = None
    """For a work item, whose `at` moves when it is judged."""
    metric: str | None = None
    check_at: date | None = None
    links: list[str] = []
    smallest_lift: float | None = None
    effect: str | None = None
    """The verdict, once the item has been checked."""
    estimate: float | None = None
    low: float | None = None
    high: float | None = None
    effect_reason: str | None = None
    diff: str | None = None
    """Set for a repair."""
    can_keep: bool = False
    can_undo: bool = False


class RuleView(View):
    text: str
    kind: Literal["boundary", "choice"] = Field(serialization_alias="class")
    confirmed: bool
    challenged: bool
    testing: str | None


class Lead(View):
    step: str
    text: str
    times: int
    judged: bool


class Status(View):
    id: str
    label: str
    folder: str
    enabled: bool
    autonomy: Stop
    goal: Goal
    next_pulse: NextPulse | None
    serving: bool
    last_run: RunView | None
    last_pass: PassView | None
    needs_you: list[Need]
    unapplied: list[Unapplied]
    did_for_you: list[Work]
    next_up: list[Work]
    rules: list[RuleView]
    concerns: list[Lead]
    issues: Issues
    week: Week
    alarms: list[str]
    month_cost_usd: float
    scoreboard: Scoreboard


def status(workflow: Workflow, of_pass: Pass | None = None) -> Status:
    """With `of_pass`, that pass stands as the last, and only what it did is listed as done."""
    sweep(workflow.id)
    settings, issue_list = workflow.config.pulse, issue_lists(workflow, MOST)
    needs = [_need(decision) for decision in decisions.in_state(workflow.id, "open")]
    challenged = {need.rule for need in needs if need.kind == "challenge"}
    classes = rules.classes(workflow)
    tests = {it.rule: f"{it.wording} ({count(it.runs_left, 'run')} left)" for it in rule_tests.active(workflow.id)}
    last_pass, last_run = of_pass or passes.last(workflow.id), runs.last(workflow.id)
    still_open = issues.open_issues(workflow.id)
    listed = {key for issue in still_open for key in (issue.subject, f"{FAILING}{issue.step}")}
    return Status(
        id=workflow.id,
        label=workflow.title,
        folder=str(workflow.folder),
        enabled=settings.enabled,
        autonomy=settings.autonomy.stop,
        goal=goal(workflow),
        next_pulse=timer.next_pulse(workflow.id, settings.schedule) if settings.enabled else None,
        serving=bool(serving.services()),
        last_run=RunView(id=last_run.ref, status=last_run.status, started_at=last_run.started_at) if last_run else None,
        last_pass=_pass(last_pass) if last_pass else None,
        needs_you=needs,
        unapplied=[
            Unapplied(id=decision.ref, title=decision.question.title, outcome=decision.outcome)
            for decision in decisions.in_state(workflow.id, "answered", "unapplied")
        ],
        did_for_you=[work for work in _did_for_you(workflow) if not of_pass or work.at >= of_pass.started_at],
        next_up=[item_view(item) for item in work_items.latest(workflow.id, ("idea", "in_progress"), MOST)],
        rules=[
            RuleView(
                text=rule.text,
                kind=classes[rule.text] or "boundary",
                testing=tests.get(rule.text),
                confirmed=rule.confirmed,
                challenged=rule.text in challenged,
            )
            for rule in workflow.soul.rules
        ],
        concerns=[Lead.model_validate(concern) for concern in concerns.leads(workflow.id)],
        issues=issue_list,
        week=week(workflow.id),
        alarms=[alarm.title for alarm in outbox.alarms(workflow.id) if alarm.key not in listed],
        scoreboard=scoreboard(workflow),
        month_cost_usd=charges.this_month(workflow).usd,
    )


def goal(workflow: Workflow) -> Goal:
    text, metric = next(iter(workflow.soul.primary), None), workflow.config.primary_metric
    if metric is None:
        return Goal(text=text)
    check = measures.check(workflow, metric)
    return Goal(text=text, metric=metric.id, name=metric.title, state=check.state, reason=check.reason)


def item_view(item: WorkItem) -> Work:
    shown = item.model_dump(include={"title", "detail", "status", "metric", "check_at", "links", "smallest_lift"})
    shown |= {name: item.effect.get(name) for name in ("estimate", "low", "high")}
    shown["done_on"] = item.since
    return Work(id=item.ref, at=item.updated_at, effect=item.verdict, effect_reason=item.effect.get("reason"), **shown)


def _did_for_you(workflow: Workflow) -> list[Work]:
    workflow_id = workflow.id
    items = map(item_view, work_items.latest(workflow_id, ("done", "needs_user"), MOST))
    # A later report on the same file takes the place of an earlier one.
    edits = {tuple(work.links) or work.id: work for work in map(_change, changes.announced(workflow_id, MOST)[::-1])}
    every: list[Work | Repair] = [*items, *edits.values(), *repairs.in_state(workflow_id, *repairs.IN_USE, most=MOST)]
    newest = sorted(every, key=lambda it: it.at, reverse=True)[:MOST]
    return [_repair(it, workflow.zone) if isinstance(it, Repair) else it for it in newest]


def _change(change: Change) -> Work:
    links = [path for path in change.files if path.startswith(WORK)]
    return Work(id=change.ref, title=change.title, at=change.at, links=links, can_undo=bool(change.files) and not links)


def _repair(repair: Repair, zone: tzinfo) -> Work:
    issue, view = issues.by_id(repair.issue_id), repair_view(repair)
    said = [f"It broke on {moment(issue.began_at, zone)}."] if issue.began_at else []
    if issue.disposition == "fixed" and issue.closed_at:
        proven = f" and proven by {repairs.PROOFS[repair.proof]}" if repair.proof else ""
        said.append(f"It was repaired{proven} on {moment(issue.closed_at, zone)}.")
    else:
        said.append(issue.resolution)
    said += ["It runs in the sandbox, and your files are as they were."] * view.can_keep
    verb = "Repaired" if issue.disposition == "fixed" else "Patched"
    title = f'{verb} step "{repair.step}": {repair.summary}'
    return Work(
        title=title, detail=" ".join(said), **view.model_dump(include={"id", "at", "diff", "can_keep", "can_undo"})
    )


def _pass(row: Pass) -> PassView:
    spend = charges.of_pass(row.id)
    return PassView(
        **row.model_dump(include={"kind", "status", "reason", "started_at", "flow_run_id"}),
        id=row.ref,
        model_requests=spend.requests,
        cost_usd=spend.usd,
        modules=[ModuleView.model_validate(review) for review in reviews.of_pass(row.id)],
    )


def _need(decision: Decision) -> Need:
    question = decision.question
    return Need(
        **question.model_dump(include={"kind", "title", "recommendation", "rule"}),
        body="\n".join([question.body, *question.shown]),
        id=decision.ref,
        draft=question.draft,
        options=[option.id for option in question.options],
        labels={option.id: option.label for option in question.options},
        needs_note=[option.id for option in question.options if option.needs_note],
    )
