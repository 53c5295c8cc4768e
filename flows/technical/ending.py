"""The tool that ends an issue without a patch. Each ending is checked against what code has seen."""

from typing import Annotated

from pydantic import WithJsonSchema

from prefect_pulse.errors import Refused
from prefect_pulse.flows.follow_on import offer_the_rest
from prefect_pulse.flows.review import Review
from prefect_pulse.flows.technical.asking import put_to_owner
from prefect_pulse.flows.tools.text import Sentences
from prefect_pulse.ledger import concerns, issues, reviews, runs, triage
from prefect_pulse.ledger.backlog_file import PARKING_LABELS
from prefect_pulse.ledger.issues import Ending
from prefect_pulse.ledger.tables import Concern, Issue
from prefect_pulse.policy.modules import TECHNICAL
from prefect_pulse.policy.runs import RunVerdict

ENDINGS = ("not_a_problem", "user_decision", "platform_owned")


def record_pulse_issue(
    review: Review,
    issue: str,
    disposition: Annotated[str, WithJsonSchema({"type": "string", "enum": list(ENDINGS)})],
    reason: Sentences,
) -> str:
    """End an issue (i3) or a lead (n7) that no patch can mend.

    Args:
        disposition: not_a_problem: a passing outage, or a valid empty result. platform_owned: Pulse or Prefect failed.
        reason: For user_decision, exactly what the owner should do.
    """
    _check_word(disposition)
    if disposition == "not_a_problem" and _is_a_lead(issue):
        return f"{concerns.get(issue, review.workflow.id).ref} needs nothing more."
    found, reason = issue_named(review, issue), review.secrets.redact(reason)
    if disposition == "user_decision":
        decision = put_to_owner(found, review.reread(), found.title, reason)
        return f"The owner is asked in {decision.ref}."
    if disposition == "platform_owned":
        if not issues.fault_of(found).is_the_platforms:
            raise Refused("Nothing in its log shows that Pulse or Prefect failed, and not the step.")
        issues.close(Ending(found.id, "platform_owned", reason))
    else:
        _check_it_has_passed(found)
        issues.close(Ending(found.id, "not_a_problem", f"{reason} It opens again if it comes back."))
    if (bad := issues.last_run(found)) and bad.status in ("failed", "lost"):
        offer_the_rest(found, review.reread(), has_run_well=False)
    return f"{found.ref} is closed."


def issue_named(review: Review, ref: str) -> Issue:
    """One that is Technical's to work on. Naming a lead makes an issue of it."""
    reviews.running(review.row)
    workflow_id = review.workflow.id
    issue = triage.file_concern(concerns.get(ref, workflow_id)) if _is_a_lead(ref) else issues.get(ref, workflow_id)
    if issue.disposition or issue.module != TECHNICAL or issue.last_step_run_id is None:
        raise Refused(f"{issue.ref} is not yours to work on now. {issue.resolution}")
    return issue


def _is_a_lead(ref: str) -> bool:
    return ref.strip().lower().startswith(Concern.letter)


def _check_word(disposition: str) -> None:
    if disposition == "fixed":
        raise Refused("An issue is fixed only when a trial shows it. Use repair.")
    if disposition in PARKING_LABELS:
        raise Refused(f"No issue waits for a later day. Repair it, or end it as one of: {', '.join(ENDINGS)}.")
    if disposition not in ENDINGS:
        raise Refused(f"The disposition is one of: {', '.join(ENDINGS)}.")


def _check_it_has_passed(issue: Issue) -> None:
    fault, latest = issues.fault_of(issue), runs.latest(issue.workflow_id, issue.step or "", 2)
    if issue.reopened:
        raise Refused("It has come back before, so it is a problem. Repair it, or ask the owner.")
    if len(latest) == 2 and all(
        run.status == "failed" and fault.shows_in(RunVerdict(run.status, run.reason), run.excerpt) for run in latest
    ):
        raise Refused("The step has failed twice running, so it is a problem. Repair it, or ask the owner.")
    if fault.is_a_bug:
        raise Refused("That error comes from the code meeting data that it cannot handle. Repair it, or ask the owner.")
