"""Did for you and Next up: work items, changes and repairs, in one shape."""

from datetime import date, datetime, tzinfo

from prefect_pulse.ledger import (
    changes,
    issues,
    repairs,
    work_items,
)
from prefect_pulse.ledger.tables import Change, Repair, WorkItem
from prefect_pulse.ledger.views.upkeep import repair_view
from prefect_pulse.ledger.views.view import View
from prefect_pulse.wording import moment
from prefect_pulse.workflow.folder import WORK, Workflow


class Work(View):
    id: str
    title: str
    at: datetime
    detail: str = ""
    status: str = "done"
    done_on: date | None = None
    """Where that may be before `at`, which moves when an item is judged or a repair is kept."""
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

    def day(self, zone: tzinfo) -> date:
        return self.done_on or self.at.astimezone(zone).date()


def item_view(item: WorkItem) -> Work:
    shown = item.model_dump(include={"title", "detail", "status", "metric", "check_at", "links", "smallest_lift"})
    shown |= {name: item.effect.get(name) for name in ("estimate", "low", "high")}
    shown["done_on"] = item.since
    return Work(id=item.ref, at=item.updated_at, effect=item.verdict, effect_reason=item.effect.get("reason"), **shown)


def next_up(workflow_id: str, most: int) -> list[Work]:
    return [item_view(item) for item in work_items.latest(workflow_id, ("idea", "in_progress"), most)]


def did_for_you(workflow: Workflow, most: int) -> list[Work]:
    """Those with the latest news, so that a verdict on old work is among them, in the order in which they were done."""
    workflow_id = workflow.id
    items = map(item_view, work_items.latest(workflow_id, ("done", "needs_user"), most))
    # A later report on the same file takes the place of an earlier one.
    edits = {tuple(work.links) or work.id: work for work in map(_change, changes.announced(workflow_id, most)[::-1])}
    every: list[Work | Repair] = [*items, *edits.values(), *repairs.in_state(workflow_id, *repairs.IN_USE, most=most)]
    newest = sorted(every, key=lambda it: it.at, reverse=True)[:most]
    shown = [_repair(it, workflow.zone) if isinstance(it, Repair) else it for it in newest]
    return sorted(shown, key=lambda work: work.day(workflow.zone), reverse=True)


def _change(change: Change) -> Work:
    links = [path for path in change.files if path.startswith(WORK)]
    return Work(id=change.ref, title=change.title, at=change.at, links=links, can_undo=bool(change.files) and not links)


def _repair(repair: Repair, zone: tzinfo) -> Work:
    issue, view = issues.by_id(repair.issue_id), repair_view(repair)
    said = [f"It broke on {moment(issue.began_at, zone)}."] if issue.began_at else []
    fixed_at = issue.closed_at.astimezone(zone) if issue.disposition == "fixed" and issue.closed_at else None
    if fixed_at:
        proven = f" and proven by {repairs.PROOFS[repair.proof]}" if repair.proof else ""
        said.append(f"It was repaired{proven} on {moment(fixed_at, zone)}.")
    else:
        said.append(issue.resolution)
    said += ["It runs in the sandbox, and your files are as they were."] * view.can_keep
    verb = "Repaired" if fixed_at else "Patched"
    return Work(
        **view.model_dump(include={"id", "at", "diff", "can_keep", "can_undo"}),
        title=f'{verb} step "{repair.step}": {repair.summary}',
        detail=" ".join(said),
        done_on=fixed_at.date() if fixed_at else None,
    )
