"""Tools that record work items and a module's result. A claim is checked against what code can see."""

import re
from datetime import date, datetime, timedelta
from typing import Annotated, Literal

from pydantic import Field

from prefect_pulse.errors import Refused
from prefect_pulse.flows.review import Review
from prefect_pulse.flows.tools.text import Note, Sentences, Title
from prefect_pulse.ledger import decisions, passes, reviews, rule_tests, runs, work_items
from prefect_pulse.ledger.database import writing
from prefect_pulse.ledger.reviews import Result
from prefect_pulse.ledger.tables import ItemStatus, WorkItem
from prefect_pulse.ledger.views import measures
from prefect_pulse.policy.schedule import Proposal
from prefect_pulse.workflow.folder import BREAKDOWNS, WORK, Workflow
from prefect_pulse.workflow.paths import files_at
from prefect_pulse.workflow.privacy import Privacy

UNMEASURED = "goal"
FURTHEST_CHECK = timedelta(days=366)

_DECISION = re.compile(r"d\d+")


def record_pulse_goal_work(
    review: Review,
    status: ItemStatus,
    title: Title | None = None,
    detail: Sentences | None = None,
    metric: str | None = None,
    check_at: date | None = None,
    links: Annotated[list[str], Field(max_length=10)] | None = None,
    id: str | None = None,
) -> str:
    """Record a work item, or update one by id. Ideas aside, it needs metric and check_at, and a pass starts 3.

    Args:
        status: done: ready for the owner to use. needs_user: waits on the decision just raised; a yes makes it done.
        detail: Why it should move the metric, and what the owner does with it.
        metric: The id of the metric it should move, or "goal" if nothing measures that.
        check_at: When its effect is judged.
        links: Its files under pulse/work/, runs (r12) and decisions (d3).
    """
    workflow = review.workflow
    item = work_items.find(workflow.id, id, title)
    if item is None and title is None:
        raise Refused("A new item needs a title.")
    item = item or WorkItem(workflow_id=workflow.id, title="", status=status)
    was_done = item.since is not None
    _check_may_change(item, status, changes_terms=bool(metric or check_at))
    if status == "needs_user":
        is_waiting = any(it.ref in item.links for it in decisions.in_state(workflow.id, "open"))
        if links is not None or not is_waiting:
            links = [*(item.links if links is None else links), *_just_asked(review, links)]
    given = {"title": title, "detail": detail, "metric": metric, "check_at": check_at, "links": links}
    item.sqlmodel_update({"status": status} | {name: value for name, value in given.items() if value is not None})
    if item.metric not in (None, UNMEASURED):
        workflow.config.metric(item.metric or "")
    if check_at and not workflow.today() < check_at <= workflow.today() + FURTHEST_CHECK:
        raise Refused("check_at must be after today, and within a year.")
    if status in work_items.STARTED and not (item.metric and item.check_at):
        raise Refused(f"An item that is {status} needs metric and check_at.")
    _check_links(item, review, claims_done=status == "done" and not was_done)
    if check_at:
        item.days = (check_at - workflow.today()).days
    if (metric or check_at) and item.days and item.metric not in (None, UNMEASURED):
        item.smallest_lift = measures.smallest_lift(workflow, workflow.config.metric(item.metric or ""), item.days)
    if status == "done" and not was_done:
        work_items.mark_done(item, workflow.today())
    visible = f" In {item.days} days a lift of {item.smallest_lift:.0%} could show." if item.smallest_lift else ""
    return f"Recorded {work_items.save(review.row, item).ref}.{visible}"


def record_pulse_result(
    review: Review,
    reason: Sentences | None = None,
    review_note: Note | None = None,
    next_pulse_at: Title | None = None,
    next_pulse_reason: Title | None = None,
    result: Literal["completed", "running"] = "completed",
    note_only: bool = False,
) -> str:
    """End your review. Or, with note_only and result=running, save only review_note in case you are cut off.

    Args:
        reason: What you concluded, in a sentence or two.
        review_note: New reasoning that your next pass should know. Leave it out if there is none.
        next_pulse_at: Optional: the ISO date or time when there will next be something to learn.
        next_pulse_reason: Completes "Next Pulse: then, because ...".
    """
    if note_only != (result == "running"):
        raise Refused("note_only=true and result=running go together.")
    if note_only:
        if reason or next_pulse_at or next_pulse_reason or not review_note:
            raise Refused("With note_only, give review_note and nothing else.")
        reviews.save_note(review.row, review_note)
        return "Saved. The review is still open."
    if reason is None:
        raise Refused("Give a reason.")
    if bool(next_pulse_at) != bool(next_pulse_reason):
        raise Refused("next_pulse_at and next_pulse_reason go together.")
    proposal = Proposal(next_pulse_at, next_pulse_reason) if next_pulse_at and next_pulse_reason else None
    with writing():
        reviews.record_result(review.row, review.closing(Result(reason, review_note, proposal=proposal)))
    return "Recorded."


def _check_may_change(item: WorkItem, status: ItemStatus, changes_terms: bool) -> None:
    if item.since and (
        changes_terms or status not in ("done", "dropped") or (status == "dropped" and not item.verdict)
    ):
        raise Refused(f"{item.ref} is done, and is judged as it was recorded. To adjust it, record a new item.")
    if any(test.item_id == item.id for test in rule_tests.active(item.workflow_id)):
        raise Refused(f"{item.ref} is a test that the owner started. It ends by itself.")
    asked = (decisions.get(link, item.workflow_id) for link in item.links if _DECISION.fullmatch(link))
    if item.status == "dropped" and status != "dropped" and any(it.answer in decisions.REFUSALS for it in asked):
        raise Refused(f"The owner refused {item.ref}. Do not propose it again.")


def _just_asked(review: Review, links: list[str] | None) -> list[str]:
    """A decision's id is not known to a model that asks and records in one reply."""
    if any(_DECISION.fullmatch(link) for link in links or ()) or review.row.started_at is None:
        return []
    claimed = {link for item in work_items.latest(review.workflow.id, ("needs_user",), 100) for link in item.links}
    asked = [it for it in decisions.in_state(review.workflow.id, "open") if it.asked_at >= review.row.started_at]
    free = [it.ref for it in asked if it.ref not in claimed and not it.key.startswith("rule/")]
    if len(free) > 1:
        raise Refused(f"Say in links which decision it waits on: {', '.join(free)}.")
    return free


def _check_links(item: WorkItem, review: Review, claims_done: bool) -> None:
    if item.status == "dropped":
        return
    since = passes.get(item.started_in or review.row.pass_id).started_at
    asked = [decisions.get(link, item.workflow_id) for link in item.links if _DECISION.fullmatch(link)]
    made = [_is_new_work(link, review.workflow, since) for link in item.links if not _DECISION.fullmatch(link)]
    if claims_done and not any(made):
        raise Refused(f"A done item links to work made for it since it began: a file under {WORK}/, or a good run.")
    if item.status == "needs_user" and not any(decision.state == "open" for decision in asked):
        raise Refused("An item that needs the owner links to an open decision.")


def _is_new_work(link: str, workflow: Workflow, since: datetime) -> bool:
    """Refuses a link that leads nowhere."""
    if re.fullmatch(r"r\d+", link):
        run = runs.get(workflow.id, link)
        return run.origin == "extra" and run.status == "ok" and run.started_at >= since
    target = Privacy(workflow).readable(link)
    if not target.is_file() and not (target.is_dir() and workflow.folder / WORK in target.parents):
        raise Refused(f"{link} does not exist as a file, or as a folder under {WORK}/.")
    own = [
        file.stat()
        for file in files_at(target)
        if file.is_relative_to(workflow.folder / WORK) and not file.is_relative_to(workflow.folder / BREAKDOWNS)
    ]
    return any(stat.st_size and stat.st_mtime >= since.timestamp() - 1 for stat in own)
