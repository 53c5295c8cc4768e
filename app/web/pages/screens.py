"""What an owner reads: the list, a workflow's two tabs, and the pages that they link to."""

from datetime import timedelta
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse

from prefect_pulse import clock
from prefect_pulse.app import owner
from prefect_pulse.app.editing import STOP_MEANINGS
from prefect_pulse.app.web.finding import or_not_found
from prefect_pulse.app.web.pages import diffs, reader, weekly
from prefect_pulse.app.web.pages.cards import LONGEST_INLINE_DRAFT, cards
from prefect_pulse.app.web.pages.chart import chart
from prefect_pulse.app.web.pages.opening import Opened
from prefect_pulse.app.web.pages.rendering import address, page, workflow_page
from prefect_pulse.app.web.pages.setback import setback
from prefect_pulse.ledger import charges, concerns, decisions, feedback, improvements
from prefect_pulse.ledger.recovery import sweep
from prefect_pulse.ledger.tables import Repair
from prefect_pulse.ledger.views import activity, upkeep
from prefect_pulse.ledger.views.activity import NO_LIMIT
from prefect_pulse.ledger.views.overview import overview
from prefect_pulse.ledger.views.reports import reports
from prefect_pulse.ledger.views.status import status
from prefect_pulse.ledger.views.trend import trend
from prefect_pulse.policy.actions import MOST_TEST_RUNS
from prefect_pulse.policy.schedule import overridden_by_guards
from prefect_pulse.settings import settings
from prefect_pulse.workflow.pulse_block import STOPS

ON_THE_TAB, ON_A_PAGE = 6, 15
MOST_PROPOSALS = 3

OlderThan = Annotated[int, Query(ge=1, le=NO_LIMIT)]

router = APIRouter()


@router.get("/")
def every_workflow(request: Request) -> Response:
    listed = sorted(
        overview(), key=lambda it: (not it.error, not it.needs_you, not it.last_run_went_wrong, not it.open_issues)
    )
    return page(request, "list.html", listed=listed, zone_named=ZoneInfo)


@router.get("/w/{workflow_id}")
def for_you(
    request: Request,
    workflow: Opened,
    cards_on_screen: Annotated[str, Query(alias="cards", pattern=r"^([0-9]{1,9} ?){0,500}$")] = "",
    whole: bool = False,
) -> Response:
    # Asked first, so that a pass which ends meanwhile is followed by one more look.
    is_reviewing = owner.is_reviewing(workflow.id)
    block, metric = workflow.config.pulse, workflow.config.primary_metric
    standing = status(workflow)
    return workflow_page(
        request,
        "for_you.html",
        workflow,
        is_reviewing=is_reviewing,
        status=standing,
        setback=setback(standing),
        month=charges.this_month(workflow),
        scored_spend=charges.since(workflow.id, clock.now() - timedelta(standing.scoreboard.days)),
        under_way=activity.under_way(workflow.id) if is_reviewing else None,
        chart=chart(trend(workflow, metric)) if metric else None,
        cards=cards(workflow, [int(number[:9]) for number in cards_on_screen.split()]),
        longest_draft=float("inf") if whole else LONGEST_INLINE_DRAFT,
        most_test_runs=MOST_TEST_RUNS,
        feedback=feedback.latest(workflow.id, 1),
        has_model=settings().model is not None,
        stops=STOP_MEANINGS,
        beyond_stop=block.autonomy.automatic - STOPS[block.autonomy.stop],
        weekdays=weekly.DAYS,
        weekly=weekly.weekly(block.schedule.cron or ""),
        overridden=overridden_by_guards(block.schedule, clock.now()),
    )


@router.get("/w/{workflow_id}/health")
def health(
    request: Request, workflow: Opened, issues: Literal["open", "closed"] = "open", more: bool = False
) -> Response:
    is_reviewing = owner.is_reviewing(workflow.id)
    sweep(workflow.id)
    most_issues = upkeep.MOST_CLOSED if more else ON_THE_TAB
    return workflow_page(
        request,
        "health.html",
        workflow,
        is_reviewing=is_reviewing,
        under_way=activity.under_way(workflow.id) if is_reviewing else None,
        last_reviews=activity.last_reviews(workflow.id),
        filter=issues,
        issues=upkeep.issue_lists(workflow, most_issues + 1 if issues == "closed" else 0),
        most_issues=most_issues,
        asked=_asked(workflow.id),
        week=upkeep.week(workflow.id),
        leads=concerns.leads(workflow.id),
        improvements=improvements.recent(workflow.id, MOST_PROPOSALS),
        passes=activity.latest_passes(workflow.id, ON_THE_TAB + 1),
        runs=activity.latest_runs(workflow.id, ON_THE_TAB + 1),
        most=ON_THE_TAB,
        reports=reports(workflow),
    )


@router.get("/w/{workflow_id}/passes")
def passes(request: Request, workflow: Opened, before: OlderThan = NO_LIMIT) -> Response:
    held = activity.latest_passes(workflow.id, ON_A_PAGE + 1, before)
    return workflow_page(request, "history.html", workflow, passes=held, most=ON_A_PAGE)


@router.get("/w/{workflow_id}/runs")
def runs(request: Request, workflow: Opened, before: OlderThan = NO_LIMIT) -> Response:
    with or_not_found():
        ran = activity.latest_runs(workflow.id, ON_A_PAGE + 1, before)
    return workflow_page(request, "history.html", workflow, runs=ran, most=ON_A_PAGE)


@router.get("/w/{workflow_id}/passes/{ref}")
def one_pass(request: Request, workflow: Opened, ref: str) -> Response:
    sweep(workflow.id)
    with or_not_found():
        record = activity.pass_record(workflow.id, ref)
    return workflow_page(request, "pass.html", workflow, record=record)


@router.get("/w/{workflow_id}/runs/{ref}")
def one_run(request: Request, workflow: Opened, ref: str) -> Response:
    sweep(workflow.id)
    with or_not_found():
        run, steps = activity.run_with_steps(workflow.id, ref)
    return workflow_page(request, "run.html", workflow, run=run, steps=steps)


@router.get("/w/{workflow_id}/issues/{ref}")
def one_issue(request: Request, workflow: Opened, ref: str) -> Response:
    with or_not_found():
        row = activity.issue(workflow.id, ref)
    issue = upkeep.issue_view(row)
    return workflow_page(request, "issue.html", workflow, issue=issue, log=row.detail, asked=_asked(workflow.id))


@router.get("/w/{workflow_id}/changes/{ref}")
def one_change(request: Request, workflow: Opened, ref: str) -> Response:
    with or_not_found():
        change = activity.change_or_repair(workflow.id, ref)
    if isinstance(change, Repair):
        return RedirectResponse(f"{address(workflow.id)}/issues/{change.issue_id}")
    return workflow_page(request, "change.html", workflow, change=change, diff=diffs.of_change(change, workflow))


@router.get("/w/{workflow_id}/metrics/{metric_id}")
def one_metric(request: Request, workflow: Opened, metric_id: str) -> Response:
    with or_not_found():
        metric = workflow.config.metric(metric_id)
    return workflow_page(request, "metric.html", workflow, metric=metric, chart=chart(trend(workflow, metric)))


@router.get("/w/{workflow_id}/files/{name:path}")
def one_file(request: Request, workflow: Opened, name: str, whole: bool = False) -> Response:
    with or_not_found():
        document = reader.read(workflow, name, whole)
    return workflow_page(request, "file.html", workflow, name=name, document=document)


def _asked(workflow_id: str) -> dict[str, str]:
    """The card of each open decision, by what it is about."""
    return {decision.key: decision.ref for decision in decisions.in_state(workflow_id, "open")}
