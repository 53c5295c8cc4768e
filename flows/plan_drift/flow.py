"""Plan Drift: is the plan still wired together? Code checks the references, then a model reads what was edited."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from importlib.resources import files

from prefect_pulse.errors import Refused
from prefect_pulse.flows import seat
from prefect_pulse.flows.actions import attempt
from prefect_pulse.flows.plan_drift.raising import raise_issue, raise_unread
from prefect_pulse.flows.plan_drift.readings import DriftReview, Reading, forget_all_but, readings
from prefect_pulse.flows.review import Review, module_flow
from prefect_pulse.ledger import changes, issues, reviews, timer, workflows
from prefect_pulse.ledger.reviews import Result
from prefect_pulse.ledger.tables import Issue
from prefect_pulse.policy.drift import ROUTES, Clearance
from prefect_pulse.policy.modules import DRIFT
from prefect_pulse.tasks.inspection import Inspection, inspect
from prefect_pulse.wording import count, listing

MOST_READ = 8
"""Steps in one pass, so that the brief has room for the code of each."""


@module_flow(DRIFT)
def plan_drift(review: Review) -> None:
    """Rewires what has one right repair, clears the stale steps that pass, and opens an issue on the rest."""
    rewired = _rewire(review)
    workflow = review.reread()
    found, were_open = inspect(workflow), issues.open_issues(workflow.id, DRIFT)
    forget_all_but(workflow.id, [issue.step for issue in were_open])
    broken = _broken(found)
    # With no model, passing the checks is enough. But they cannot clear a mismatch, which they never saw.
    held = [it for it in readings(workflow, found) if it.step not in broken and (it.earlier or seat.is_taken())]
    uncleared = {*broken, *(it.step for it in held)}
    workflows.mark_reviewed(workflow.id, {step: mark for step, mark in found.marks.items() if step not in uncleared})
    for step, messages in broken.items():
        raise_issue(review, step, "\n".join(messages))
    for it in held:
        if it.earlier and it.is_settled:
            raise_issue(review, it.step, it.earlier.detail, it.basis)

    cleared, unread = set(found.stale) - uncleared, [it for it in held if not it.is_settled]
    faulty = [step or ROUTES for step in broken] + [it.step for it in held if it.is_settled]
    said = [f"Found {count(len(cleared), 'step')} in order."] * bool(cleared or not held)
    said += [f"Rewired {count(rewired, 'need')}."] * bool(rewired)
    said += [f"Still broken: {listing(faulty)}."] * bool(faulty)
    endings = [_ending(issue, found) for issue in were_open if issue.step not in uncleared]
    if unread and seat.is_taken():
        for ending in endings:  # Now, since the model may never get to a result.
            issues.close(ending)
        _read(review, unread, said)
        return
    for it in unread:
        raise_unread(review, it)
    waiting = f"Plan Drift reading {listing([it.step for it in unread])} again, after a mismatch." if unread else None
    reviews.record_result(review.row, Result(" ".join(said) or "Nothing was read.", waiting=waiting, endings=endings))


def _rewire(review: Review) -> int:
    """A rewiring that the owner has undone is not made again, and none counts as an edit to be read."""
    workflow_id, found = review.workflow.id, inspect(review.workflow)
    repairs = [it.repair for it in found.breakages if it.repair and it.step in found.stale]
    wanted = [repair for repair in repairs if changes.last_state(workflow_id, repair.key) != "undone"]
    for repair in wanted:
        attempt(repair, review)
    reviewed = workflows.registration(workflow_id).reviewed
    if unedited := {repair.step for repair in wanted} & (reviewed.keys() - found.edited):
        now = inspect(review.reread()).marks
        carried = {
            step: str(Clearance(Clearance.read(reviewed[step]).whole, Clearance.read(now[step]).work))
            for step in unedited
        }
        workflows.mark_reviewed(workflow_id, carried)
    return len(wanted)


def _broken(found: Inspection) -> dict[str | None, list[str]]:
    broken = defaultdict(list)
    for it in found.breakages:
        if it.step is None or it.step in found.stale:
            broken[it.step].append(it.message)
    return broken


def _ending(issue: Issue, found: Inspection) -> issues.Ending:
    if issue.step is None or issue.step in found.stale:
        return issues.Ending(issue.id, "fixed", "Its references hold, and no mismatch stands.")
    why = "It is again as it was when last reviewed." if issue.step in found.marks else "It is no longer in the plan."
    return issues.Ending(issue.id, "fixed", why)


def _read(review: Review, unread: Sequence[Reading], said: list[str]) -> None:
    from prefect_pulse.flows.plan_drift.brief import brief
    from prefect_pulse.flows.plan_drift.tools import TOOLS

    turn = DriftReview(review.row, review.workflow, unread={it.step: it for it in unread[:MOST_READ]})
    left = [f"{count(len(unread) - MOST_READ, 'edited step')} left for the next pass."] * (len(unread) > MOST_READ)

    def closing(result: Result) -> Result:
        if turn.unread:
            raise Refused(f"No verdict yet on {listing(list(turn.unread), MOST_READ)}. Give each with judge_step.")
        if left:
            timer.request_early(review.workflow.id, "edited steps are still to be read")
        # The first time proposed in a pass is the one taken, and Goal Work knows better when there will be news.
        return replace(result, reason=" ".join([*said, result.reason, *left]), proposal=None)

    turn.closing = closing
    try:
        seat.thinker()(turn, files(__package__).joinpath("prompt.md").read_text(), brief(turn), TOOLS)
    finally:
        still_stale = inspect(review.workflow).stale if turn.unread else []
        for reading in (it for it in turn.unread.values() if it.step in still_stale):
            raise_unread(review, reading)
