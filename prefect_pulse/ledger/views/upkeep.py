"""Issues with their repairs, and how the week's upkeep went."""

from datetime import datetime, timedelta
from statistics import median

from prefect_pulse import clock
from prefect_pulse.ledger import issues, repairs
from prefect_pulse.ledger.tables import Disposition, Issue, Repair, RepairState
from prefect_pulse.ledger.views.view import View
from prefect_pulse.policy.patches import Proof
from prefect_pulse.wording import count, duration
from prefect_pulse.workflow.folder import Workflow

MOST_CLOSED = 50
WEEK = timedelta(days=7)


class RepairView(View):
    id: str
    summary: str
    state: RepairState
    proof: Proof | None
    seen: str
    """What its trials showed."""
    outcome: str
    diff: str
    at: datetime
    can_keep: bool
    can_undo: bool


class IssueView(View):
    id: str
    title: str
    step: str | None
    disposition: Disposition | None
    resolution: str
    began_at: datetime
    closed_at: datetime | None
    repair: RepairView | None
    """The latest."""


class Issues(View):
    open: list[IssueView]
    closed: list[IssueView]


class Week(View):
    fixed: int
    median_seconds_to_fix: float | None
    """From the run that went wrong to the proof, or to the good run that showed it mended."""
    open: int

    def __str__(self) -> str:
        took = self.median_seconds_to_fix
        speed = "" if took is None else f", in a median of {duration(took)}"
        return f"This week: {count(self.fixed, 'issue')} fixed{speed}; {self.open or 'none'} open."


def issue_lists(workflow: Workflow, most_closed: int = MOST_CLOSED) -> Issues:
    repairs.drop_outdated(workflow)
    return Issues(
        open=_views(issues.open_issues(workflow.id)), closed=_views(issues.closed_issues(workflow.id, most_closed))
    )


def week(workflow_id: str) -> Week:
    fixed = [it for it in issues.closed_issues(workflow_id, 500, clock.now() - WEEK) if it.disposition == "fixed"]
    times = [(it.closed_at - it.began_at).total_seconds() for it in fixed if it.closed_at and it.began_at]
    still_open = len(issues.open_issues(workflow_id))
    return Week(fixed=len(fixed), median_seconds_to_fix=median(times) if times else None, open=still_open)


def issue_view(issue: Issue) -> IssueView:
    return _views([issue])[0]


def _views(found: list[Issue]) -> list[IssueView]:
    latest = repairs.latest_of(found) if found else {}
    return [_view(issue, latest.get(issue.id)) for issue in found]


def _view(issue: Issue, repair: Repair | None) -> IssueView:
    return IssueView(
        **issue.model_dump(include={"title", "step", "disposition", "resolution", "closed_at"}),
        id=issue.ref,
        began_at=issue.began_at or issue.opened_at,
        repair=repair_view(repair) if repair else None,
    )


def repair_view(repair: Repair) -> RepairView:
    return RepairView(
        **repair.model_dump(include={"summary", "state", "proof", "seen", "outcome", "diff", "at"}),
        id=repair.ref,
        can_keep=repair.state == "in_force",
        can_undo=repair.state == "in_force" or (repair.state in repairs.IN_USE and repair.change_id is not None),
    )
