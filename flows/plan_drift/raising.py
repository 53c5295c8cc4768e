"""Drift's issue on a step, with the question that lets the owner mark it reviewed."""

from contextlib import suppress

from prefect_pulse.errors import Refused
from prefect_pulse.flows.actions import ask
from prefect_pulse.flows.plan_drift.readings import Reading
from prefect_pulse.flows.review import Review
from prefect_pulse.ledger import issues, outbox
from prefect_pulse.policy.actions import MarkReviewed, Option, Question
from prefect_pulse.policy.modules import DRIFT
from prefect_pulse.wording import listing

_LATER = Option(id="later", label="I will mend it")


def raise_issue(review: Review, step: str | None, detail: str, basis: str = "", can_be_mended: bool = True) -> None:
    """The first line of `detail` is the title. A new `basis` makes it a new question."""
    detail = review.secrets.redact(detail)
    title, _, remedy = detail.partition("\n")
    issue = issues.raise_issue(review.workflow.id, DRIFT, f"drift/{step or ''}", step, title, detail)
    issues.set_aside(issue, remedy)
    outbox.raise_alarm(issue.workflow_id, issue.subject, title)
    if step is None:
        return
    reviewed = Option(id="reviewed", label="It is right as it is: mark it reviewed", action=MarkReviewed(step=step))
    until = "mended" if can_be_mended else "read"
    question = Question(
        kind="question",
        key=issue.subject,
        title=f'Is step "{step}" right?',
        body=f"{detail}\nUntil it is {until} or marked reviewed, Pulse runs no step without asking.",
        bound_to=basis,
        options=[reviewed, _LATER] if can_be_mended else [reviewed],
    )
    with suppress(Refused):  # The owner has said "later".
        ask(question, review)


def raise_unread(review: Review, reading: Reading) -> None:
    """The question has no "later", so that it stays open as a way out for as long as no model answers."""
    lines = [f'Step "{reading.step}" has not been read against {listing(reading.neighbours)} since the last edit.']
    lines.append("No model gave a verdict. Each pass with a model tries again.")
    lines += [f"Before that edit: {reading.earlier.detail}"] if reading.earlier else []
    raise_issue(review, reading.step, "\n".join(lines), f"unread {reading.basis}", can_be_mended=False)
