"""What code can do about an issue with no model: retry a harmless step, or put to the owner what is theirs."""

from prefect_pulse.errors import Refused
from prefect_pulse.flows.actions import ask, attempt
from prefect_pulse.flows.executor import Outcome
from prefect_pulse.flows.follow_on import offer_the_rest
from prefect_pulse.flows.review import Review
from prefect_pulse.flows.technical.asking import put_to_owner
from prefect_pulse.ledger import decisions, issues, repairs, runs, shapes, triage
from prefect_pulse.ledger.tables import Issue, StepRun
from prefect_pulse.policy.actions import CloseIssue, Option, Question, RunSteps
from prefect_pulse.policy.modules import TECHNICAL
from prefect_pulse.tasks.inspection import inspect
from prefect_pulse.wording import one_line
from prefect_pulse.workflow.folder import Workflow
from prefect_pulse.workflow.paths import files_at
from prefect_pulse.workflow.plan import Step

_UNTIL = "It closes once the step runs well."


def first_aid(review: Review) -> None:
    workflow, retried = review.workflow, dict[str | None, str]()
    for issue in (it for it in issues.open_issues(workflow.id, TECHNICAL) if it.workable):
        if (bad := issues.last_run(issue)) is None:
            _ask_about_old(issue, review)
        elif triage.recovery(issue, workflow.plan):
            continue
        elif remedy := _only_the_owners(issue, bad, workflow):
            put_to_owner(issue, workflow, issue.title, remedy)
        elif issue.concern:
            issues.set_aside(issue, issue.resolution)
        elif inspect(workflow).due and not _why_no_retry(workflow.plan.step(bad.step), workflow):
            issues.note(issue, "A retry waits for Plan Drift to clear the plan.")
        else:
            retried[issue.step] = retried.get(issue.step) or retry(issue, review)
            issues.set_aside(issue, retried[issue.step])


def retry(issue: Issue, review: Review) -> str:
    """Runs its step again for real, where that is harmless, and says what came of it."""
    step = review.workflow.plan.step(issue.step or "")
    if why_not := _why_no_retry(step, review.workflow):
        return f"It was not retried, since {why_not}. {_UNTIL}"
    try:
        outcome = attempt(RunSteps(steps=[step.id], purpose="retry"), review, f"{issue.title}.", issue.subject)
    except Refused as refusal:
        return f"It was not retried. {refusal}"
    if outcome.run and outcome.run.status == "ok":
        offer_the_rest(issue, review.workflow, has_run_well=True)
    return _describe(outcome)


def _only_the_owners(issue: Issue, bad: StepRun, workflow: Workflow) -> str | None:
    """The remedy, where no patch could be one."""
    if bad.status == "missed":  # A retry would go well, close the issue, and hide that the timer has stopped.
        return "Check whatever should have started it. This closes once the step runs again."
    if issues.fault_of(issue).lacks_a_secret:
        return "Only you can set a secret. This closes once the step runs well."
    repair = repairs.in_force(workflow.id).get(bad.step)
    if repair and bad.origin == "elsewhere":
        return f"That run did not go through Pulse, so it lacked the repair. To write it: pulse keep {repair.ref}"
    return None


def _ask_about_old(issue: Issue, review: Review) -> None:
    """No run stands behind an issue from an old backlog, so only the owner can say that it is over."""
    asked = [decision for decision in decisions.in_state(issue.workflow_id, "open") if decision.module == TECHNICAL]
    if len(asked) >= decisions.MOST_UNANSWERED:
        return
    options = [
        Option(id="close", label="No, close it", action=CloseIssue(issue=issue.ref)),
        Option(id="mine", label="Yes, and I will see to it myself"),
    ]
    title, body = f"Is this still a problem? {one_line(issue.title, 200)}", one_line(issue.detail, 600)
    decision = ask(Question(kind="question", key=issue.subject, title=title, body=body, options=options), review)
    issues.leave_to_owner(issue, f"It came from the old backlog. You were asked about it in {decision.ref}.")


def _why_no_retry(step: Step, workflow: Workflow) -> str | None:
    [last] = runs.latest(workflow.id, step.id)
    written = [file.stat().st_mtime for output in step.outputs for file in files_at(workflow.folder / output)]
    reasons = {
        "the step is not declared harmless": not workflow.is_harmless(step),
        "that run had parameters of its own": runs.of_step(last).had_params,
        "that run had added to its output, and a retry would add the same again": shapes.added_before_failing(last),
        "its output has been written since": last.ended_at and max(written, default=0) > last.ended_at.timestamp(),
    }
    return next((reason for reason, holds in reasons.items() if holds), None)


def _describe(outcome: Outcome) -> str:
    if outcome.decision:
        return f"A retry waits for your yes in {outcome.decision.ref}."
    if outcome.went_wrong:
        return f"A retry went wrong too. {_UNTIL}"
    return f"A retry went well, but this has come back before. It closes after {triage.STEADY_RUNS} good runs in a row."
