"""Every workflow at a glance, in the same few queries however many there are."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import Date, ScalarSelect, String, cast, column, exists, literal, select, values
from sqlalchemy.orm import aliased
from sqlmodel import col, func

from prefect_pulse import clock
from prefect_pulse.errors import InputError
from prefect_pulse.ledger import leases
from prefect_pulse.ledger.database import reading
from prefect_pulse.ledger.health import FAILING
from prefect_pulse.ledger.observations import value_of_a_day
from prefect_pulse.ledger.tables import Decision, Issue, Notice, Pass, PassStatus, Registration, Run, Value
from prefect_pulse.ledger.views.measures import RUNS_READ
from prefect_pulse.ledger.views.status import Goal
from prefect_pulse.ledger.views.view import View
from prefect_pulse.metrics.built_in import RUNS_IN_A_RATE, built_in
from prefect_pulse.metrics.goal_check import TREND_DAYS, check_goal
from prefect_pulse.metrics.series import daily
from prefect_pulse.policy import schedule
from prefect_pulse.policy.runs import BAD, GOOD, NORMAL
from prefect_pulse.policy.schedule import NextPulse, Timing
from prefect_pulse.workflow.folder import CONFIG, Workflow
from prefect_pulse.workflow.metric import BuiltInSource, Metric


class Listed(View):
    id: str
    label: str
    folder: str
    error: str | None = None
    """Why its files cannot be read. It then has no goal and no next time."""
    enabled: bool = False
    timezone: str = "UTC"
    goal: Goal | None = None
    needs_you: int
    """Open decisions, answers that were not applied, and standing problems that no open issue covers."""
    open_issues: int
    last_run_went_wrong: bool
    working: bool
    """A pass or a fix run is under way."""
    last_pass_at: datetime | None
    last_pass_status: PassStatus | None
    next_pulse: NextPulse | None = None


class _Facts(NamedTuple):
    row: Registration
    needs_you: int
    open_issues: int
    last_run_status: str | None
    last_pass_at: datetime | None
    last_pass_status: PassStatus | None
    last_automatic_start: datetime | None


def overview() -> list[Listed]:
    """In the order in which they were added."""
    live = leases.all_live()
    every = _facts([lease.holder for lease in live])
    loaded = {facts.row.id: _load(facts.row) for facts in every}
    goals = _goals([it for it in loaded.values() if isinstance(it, Workflow)])
    held = {lease.name for lease in live}
    return [_listed(facts, loaded[facts.row.id], goals.get(facts.row.id), held) for facts in every]


def _listed(facts: _Facts, workflow: Workflow | InputError, goal: Goal | None, held: set[str]) -> Listed:
    row = facts.row
    known = facts._asdict() | {"id": row.id, "folder": row.folder, "working": leases.review_lease(row.id) in held}
    known["last_run_went_wrong"] = facts.last_run_status in BAD
    if isinstance(workflow, InputError):
        return Listed(**known, label=row.id, error=str(workflow))
    enabled = workflow.config.pulse.enabled
    upcoming = _next_pulse(facts, workflow) if enabled else None
    return Listed(
        **known, label=workflow.title, enabled=enabled, timezone=str(workflow.zone), goal=goal, next_pulse=upcoming
    )


def _load(row: Registration) -> Workflow | InputError:
    try:
        workflow = Workflow.load(Path(row.folder))
    except InputError as error:
        return error
    return workflow if workflow.id == row.id else InputError(f'{CONFIG}: its id is now "{workflow.id}".')


def _next_pulse(facts: _Facts, workflow: Workflow) -> NextPulse:
    row, timing = facts.row, Timing(facts.last_automatic_start, facts.last_pass_at)
    chosen = NextPulse(row.chosen_at, row.chosen_reason) if row.chosen_at else None
    early = NextPulse(row.early_at, row.early_reason) if row.early_at else None
    return schedule.timer(workflow.config.pulse.schedule, timing, chosen, early, clock.now())


def _facts(holders: Sequence[str]) -> list[_Facts]:
    def own(table: type[Decision | Issue | Notice | Pass], what: Any, *conditions: Any) -> ScalarSelect[Any]:
        found = select(what).where(col(table.workflow_id) == Registration.id, *conditions)
        return found.correlate(Registration).scalar_subquery()

    cut_off = (col(Decision.state) == "applying") & col(Decision.holder).not_in(holders)
    decisions = own(Decision, func.count(), col(Decision.state).in_(("open", "unapplied")))
    alarms = own(Notice, func.count(), col(Notice.standing), ~_has_an_open_issue())
    last_run = select(col(Run.status)).where(col(Run.workflow_id) == Registration.id, col(Run.origin).in_(NORMAL))
    last = aliased(Pass)
    found = select(
        Registration,
        decisions + own(Decision, func.count(), cut_off) + alarms,
        own(Issue, func.count(), col(Issue.closed_at).is_(None)),
        last_run.order_by(col(Run.started_at).desc()).limit(1).correlate(Registration).scalar_subquery(),
        col(last.started_at),
        col(last.status),
        own(Pass, func.max(Pass.scheduled_for)),
    ).outerjoin(last, col(last.id) == own(Pass, func.max(Pass.id), Pass.kind == "pass"))
    with reading() as session:
        rows = session.execute(found.where(~col(Registration.forgotten)).order_by(col(Registration.registered_at)))
        return [_Facts(*row) for row in rows]


def _has_an_open_issue() -> Any:
    """Of an alarm. A workflow's status leaves out the same ones."""
    keys = literal("issue/") + cast(col(Issue.id), String), literal(FAILING) + col(Issue.step)
    is_open = (col(Issue.workflow_id) == Notice.workflow_id) & col(Issue.closed_at).is_(None)
    return exists().where(is_open, col(Notice.key).in_(keys)).correlate(Notice)


def _goals(workflows: Sequence[Workflow]) -> dict[str, Goal]:
    measured = [(it, metric) for it in workflows if (metric := it.config.primary_metric)]
    found = _values([pair for pair in measured if not pair[1].is_built_in])
    endings = _endings([workflow.id for workflow, metric in measured if metric.is_built_in])
    for workflow, metric in measured:
        if isinstance(metric.source, BuiltInSource):
            now = clock.now().astimezone(workflow.zone)
            found[workflow.id] = daily(
                built_in(metric.source, endings[workflow.id][-RUNS_READ:], now)[-1:], metric.kind
            )
    checks = {it.id: check_goal(metric, found[it.id], it.today()) for it, metric in measured}
    return {it.id: Goal.of(it, checks.get(it.id)) for it in workflows}


def _values(measured: Sequence[tuple[Workflow, Metric]]) -> defaultdict[str, dict[date, float]]:
    """The latest days that have values, of each workflow's primary metric."""
    found: defaultdict[str, dict[date, float]] = defaultdict(dict)
    if not measured:
        return found
    rows = [(workflow.id, metric.id, workflow.today()) for workflow, metric in measured]
    wanted = (
        values(column("workflow", String), column("metric", String), column("today", Date)).data(rows).cte("wanted")
    )

    def own(table: type[Value]) -> Any:
        same = (col(table.workflow_id) == wanted.c.workflow) & (col(table.metric) == wanted.c.metric)
        return same & (col(table.day) <= wanted.c.today)

    days = aliased(Value)
    first = select(col(days.day)).where(own(days)).distinct().order_by(col(days.day).desc()).offset(TREND_DAYS - 1)
    since = func.coalesce(first.limit(1).correlate(wanted).scalar_subquery(), date.min)
    each_day = col(Value.workflow_id), col(Value.day)
    latest = select(*each_day, value_of_a_day("rate"), value_of_a_day("flow")).group_by(*each_day)
    rates = {workflow.id for workflow, metric in measured if metric.kind == "rate"}
    with reading() as session:
        joined = latest.join_from(wanted, Value, own(Value) & (col(Value.day) >= since))
        for workflow_id, day, mean, total in session.execute(joined):
            found[workflow_id][day] = mean if workflow_id in rates else total
    return found


def _endings(workflow_ids: Sequence[str]) -> defaultdict[str, list[tuple[datetime, bool]]]:
    """Far enough back to hold both a whole success rate and the last good run."""
    found: defaultdict[str, list[tuple[datetime, bool]]] = defaultdict(list)
    if not workflow_ids:
        return found

    def own(table: type[Run]) -> Any:
        return (col(table.workflow_id) == Registration.id) & col(table.origin).in_(NORMAL)

    good = aliased(Run)
    first = select(col(good.started_at)).where(own(good), col(good.status) == "ok")
    first = first.order_by(col(good.started_at).desc()).offset(RUNS_IN_A_RATE - 1).limit(1)
    since = func.coalesce(first.correlate(Registration).scalar_subquery(), datetime(1970, 1, 1, tzinfo=UTC))
    ended = (
        select(col(Run.workflow_id), col(Run.started_at), col(Run.status))
        .join_from(Registration, Run, own(Run) & (col(Run.started_at) >= since))
        .where(col(Registration.id).in_(workflow_ids), col(Run.status).not_in(("running", "cancelled")))
    )
    with reading() as session:
        for workflow_id, at, status in session.execute(ended.order_by(col(Run.started_at))):
            found[workflow_id].append((at, status in GOOD))
    return found
