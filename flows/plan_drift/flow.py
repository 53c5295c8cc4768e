"""Plan Drift: is the plan still wired together?"""

from collections import defaultdict
from contextlib import suppress

from prefect_pulse.errors import Refused
from prefect_pulse.flows.actions import ask, attempt
from prefect_pulse.flows.review import Review, module_flow
from prefect_pulse.ledger import changes, issues, outbox, reviews, workflows
from prefect_pulse.ledger.reviews import Result
from prefect_pulse.policy.actions import MarkReviewed, Option, Question
from prefect_pulse.policy.drift import ROUTES, Fault
from prefect_pulse.policy.modules import DRIFT
from prefect_pulse.tasks.inspection import inspect
from prefect_pulse.wording import count, listing


@module_flow(DRIFT)
def plan_drift(review: Review) -> None:
    """Rewires what has one right repair, clears the stale steps that pass, and opens an issue on the rest."""
    rewired = _rewire(review)
    found = inspect(review.reread())
    broken: dict[str | None, list[Fault]] = defaultdict(list)
    for fault in found.faults:
        if fault.step is None or fault.step in found.stale:
            broken[fault.step].append(fault)
    cleared = {step: found.marks[step] for step in found.stale if step not in broken}
    workflows.mark_reviewed(review.workflow.id, cleared)
    for step, faults in broken.items():
        _raise_issue(review, step, faults)

    said = [f"Found {count(len(cleared), 'step')} in order."]
    said += [f"Rewired {count(rewired, 'need')}."] * bool(rewired)
    said += [f"Still broken: {listing([step or ROUTES for step in broken])}."] * bool(broken)
    mended = [issue for issue in issues.open_issues(review.workflow.id, DRIFT) if issue.step not in broken]
    endings = [issues.Ending(issue.id, "fixed", "Its references hold again.") for issue in mended]
    reviews.record_result(review.row, Result(" ".join(said), endings=endings))


def _rewire(review: Review) -> int:
    """A rewiring that the owner has undone is not made again."""
    found = inspect(review.workflow)
    repairs = [fault.repair for fault in found.faults if fault.repair and fault.step in found.stale]
    wanted = [repair for repair in repairs if changes.last_state(review.workflow.id, repair.key) != "undone"]
    for repair in wanted:
        attempt(repair, review)
    return len(wanted)


def _raise_issue(review: Review, step: str | None, faults: list[Fault]) -> None:
    detail = review.secrets.redact("\n".join(fault.message for fault in faults))
    title, _, remedy = detail.partition("\n")
    issue = issues.raise_issue(review.workflow.id, DRIFT, f"drift/{step or ''}", step, title, detail)
    issues.set_aside(issue, remedy)
    outbox.raise_alarm(issue.workflow_id, issue.subject, title)
    if step is None:
        return
    options = [
        Option(id="reviewed", label="It is right as it is: mark it reviewed", action=MarkReviewed(step=step)),
        Option(id="later", label="I will mend it"),
    ]
    body = f"{detail}\nUntil it is mended or marked reviewed, Pulse runs no step without asking."
    with suppress(Refused):  # The owner has said "later".
        ask(
            Question(kind="question", key=issue.subject, title=f'Is step "{step}" right?', body=body, options=options),
            review,
        )
