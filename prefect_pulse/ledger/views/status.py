"""Everything that an owner wants to know about a workflow, as one typed model."""

from datetime import datetime
from typing import Literal, Self

from pydantic import Field

from prefect_pulse.ledger import (
    charges,
    concerns,
    decisions,
    issues,
    outbox,
    passes,
    reviews,
    rule_tests,
    rules,
    runs,
    serving,
    timer,
)
from prefect_pulse.ledger.health import FAILING
from prefect_pulse.ledger.recovery import sweep
from prefect_pulse.ledger.tables import Decision, Pass, PassStatus, ReviewStatus
from prefect_pulse.ledger.views import measures
from prefect_pulse.ledger.views.scoreboard import Scoreboard, scoreboard
from prefect_pulse.ledger.views.upkeep import Issues, Week, issue_lists, week
from prefect_pulse.ledger.views.view import View
from prefect_pulse.ledger.views.work import Work, did_for_you, next_up
from prefect_pulse.metrics.goal_check import GoalCheck, GoalState
from prefect_pulse.policy.modules import Module
from prefect_pulse.policy.runs import Status as RunStatus
from prefect_pulse.policy.schedule import NextPulse
from prefect_pulse.wording import count
from prefect_pulse.workflow.folder import Workflow
from prefect_pulse.workflow.pulse_block import Stop

MOST = 10


class Goal(View):
    text: str | None
    metric: str | None = None
    name: str | None = None
    state: GoalState = "not_measured"
    reason: str = "No metric measures it. Add one with pulse goals."
    of_the_runs: bool = False
    """The metric is a built-in one, so its state says how the runs go, whatever the goal's text aims at."""

    @classmethod
    def of(cls, workflow: Workflow, check: GoalCheck | None) -> Self:
        text, metric = next(iter(workflow.soul.primary), None), workflow.config.primary_metric
        if not (metric and check):
            return cls(text=text)
        return cls(
            text=text,
            metric=metric.id,
            name=metric.title,
            state=check.state,
            reason=check.reason,
            of_the_runs=metric.is_built_in,
        )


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
    last_pass, last_run = of_pass or passes.last(workflow.id), runs.last(workflow.id)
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
        did_for_you=[work for work in did_for_you(workflow, MOST) if not of_pass or work.at >= of_pass.started_at],
        next_up=next_up(workflow.id, MOST),
        rules=_rules(workflow, needs),
        concerns=[Lead.model_validate(concern) for concern in concerns.leads(workflow.id)],
        issues=issue_list,
        week=week(workflow.id),
        alarms=_alarms(workflow.id),
        scoreboard=scoreboard(workflow),
        month_cost_usd=charges.this_month(workflow).usd,
    )


def goal(workflow: Workflow) -> Goal:
    metric = workflow.config.primary_metric
    return Goal.of(workflow, measures.check(workflow, metric) if metric else None)


def _rules(workflow: Workflow, needs: list[Need]) -> list[RuleView]:
    challenged, classes = {need.rule for need in needs if need.kind == "challenge"}, rules.classes(workflow)
    tests = {it.rule: f"{it.wording} ({count(it.runs_left, 'run')} left)" for it in rule_tests.active(workflow.id)}
    return [
        RuleView(
            text=rule.text,
            kind=classes[rule.text] or "boundary",
            testing=tests.get(rule.text),
            confirmed=rule.confirmed,
            challenged=rule.text in challenged,
        )
        for rule in workflow.soul.rules
    ]


def _alarms(workflow_id: str) -> list[str]:
    """Without those that an open issue stands for."""
    listed = {key for issue in issues.open_issues(workflow_id) for key in (issue.subject, f"{FAILING}{issue.step}")}
    return [alarm.title for alarm in outbox.alarms(workflow_id) if alarm.key not in listed]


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
