"""Technical: what went wrong, and does it go away?"""

from prefect_pulse import clock
from prefect_pulse.errors import Refused
from prefect_pulse.flows.actions import ask, attempt
from prefect_pulse.flows.apply_answer import apply_answer, ask_again
from prefect_pulse.flows.executor import Outcome
from prefect_pulse.flows.review import Review, module_flow
from prefect_pulse.ledger import concerns, decisions, health, issues, reviews, runs
from prefect_pulse.ledger.database import writing
from prefect_pulse.ledger.reviews import Result
from prefect_pulse.ledger.tables import Issue, Run, StepRun
from prefect_pulse.policy.actions import CloseIssue, Option, Question, RunSteps
from prefect_pulse.policy.modules import TECHNICAL
from prefect_pulse.tasks.inspection import inspect
from prefect_pulse.wording import count, listing, one_line
from prefect_pulse.workflow.folder import Workflow
from prefect_pulse.workflow.paths import files_at
from prefect_pulse.workflow.plan import Step

_YOURS = "The repair is yours to make; this closes once the step runs well."


@module_flow(TECHNICAL)
def technical(review: Review) -> None:
    """Files bad runs as issues, retries the harmless steps, closes what has recovered, and passes on new leads."""
    workflow_id, started = review.workflow.id, clock.now()
    answers = _finish_answers(review)
    issues.triage(workflow_id)
    retried: dict[str | None, str] = {}
    for issue in issues.open_issues(workflow_id, TECHNICAL):
        if issue.workable and issue.last_step_run_id is None:
            _ask_about(issue, review)
        elif issue.workable and not issues.recovery(issue, review.workflow.plan):
            _work_on(issue, review, retried)

    standing = issues.open_issues(workflow_id, TECHNICAL)
    endings = [ending for issue in standing if (ending := issues.recovery(issue, review.workflow.plan))]
    leads = [lead for lead in concerns.leads(workflow_id) if not lead.judged]
    counts = {
        "{} closed": (len(endings), "issue"),
        "{} left for you to repair": (len(standing) - len(endings), "issue"),
        "{} passed on": (len(leads), "new concern"),
        "{} taken up": (answers, "unapplied answer"),
    }
    said = [phrase.format(count(*amount)) for phrase, amount in counts.items() if amount[0]]
    note = "\n".join(f"{lead.step}: {lead.text}" for lead in leads)
    with writing():
        reviews.record_result(review.row, Result(f"{listing(said) or 'Nothing is wrong'}.", note, endings=endings))
        concerns.mark_judged(workflow_id, seen_by=started)
        health.announce_steps(review.workflow)


def _finish_answers(review: Review) -> int:
    """An answer that never started is applied. One that failed or was cut off is never repeated without asking."""
    unfinished = decisions.in_state(review.workflow.id, "answered", "unapplied")
    for decision in unfinished:
        if decision.state == "answered":
            apply_answer(decision.ref, return_state=True)
        else:
            ask_again(decision, review.workflow, f"Your earlier answer was not applied. {decision.outcome}")
    return len(unfinished)


def _ask_about(issue: Issue, review: Review) -> None:
    """No run stands behind an issue from an old backlog, so only the owner can say that it is over."""
    asked = [decision for decision in decisions.in_state(issue.workflow_id, "open") if decision.module == TECHNICAL]
    if len(asked) >= decisions.MOST_UNANSWERED:
        return
    options = [
        Option(id="close", label="No, close it", action=CloseIssue(issue=issue.ref)),
        Option(id="mine", label="Yes, and I will see to it myself", action=CloseIssue(issue=issue.ref)),
    ]
    title, body = f"Is this still a problem? {one_line(issue.title, 200)}", one_line(issue.detail, 600)
    decision = ask(Question(kind="question", key=issue.subject, title=title, body=body, options=options), review)
    issues.set_aside(issue, f"It came from the old backlog. You were asked about it in {decision.ref}.")


def _work_on(issue: Issue, review: Review, retried: dict[str | None, str]) -> None:
    step = review.workflow.plan.step(issue.step or "")
    [last] = runs.latest(issue.workflow_id, step.id)
    if why_not := _why_no_retry(step, last, review.workflow):
        issues.set_aside(issue, why_not)
        return
    if inspect(review.workflow).due:
        issues.note(issue, "A retry waits for Plan Drift to clear the plan.")
        return
    if step.id not in retried:
        try:
            outcome = attempt(RunSteps(steps=[step.id], purpose="retry"), review, f"{issue.title}.", issue.subject)
        except Refused as refusal:
            retried[step.id] = f"It was not retried. {refusal}"
        else:
            retried[step.id] = _describe(outcome)
            if outcome.run and outcome.run.status == "ok":
                _offer_the_rest(runs.of_step(last), step, review)
    issues.set_aside(issue, retried[step.id])


def _why_no_retry(step: Step, last: StepRun, workflow: Workflow) -> str | None:
    if last.status == "missed":  # A retry would go well, close the issue, and hide that the timer has stopped.
        return "Check whatever should have started it. This closes once the step runs again."
    written = [file.stat().st_mtime for output in step.outputs for file in files_at(workflow.folder / output)]
    reasons = {
        "the step is not declared harmless": not workflow.is_harmless(step),
        "that run had parameters of its own": runs.of_step(last).had_params,
        "its output has been written since": last.ended_at and max(written, default=0) > last.ended_at.timestamp(),
    }
    return next((f"It was not retried, since {reason}. {_YOURS}" for reason, holds in reasons.items() if holds), None)


def _offer_the_rest(stopped: Run, step: Step, review: Review) -> None:
    """A good retry mends one step. The newsletter has still not gone out."""
    known, latest = {it.id for it in review.workflow.plan.steps}, runs.last(stopped.workflow_id)
    if not stopped.later_steps or not known.issuperset(stopped.later_steps) or (latest and latest.id != stopped.id):
        return
    rest = RunSteps(steps=stopped.later_steps, purpose="late")
    options = [
        Option(id="approve", label="Run them now", action=rest),
        Option(id="reject", label="Wait for the next run"),
    ]
    body = f'Run {stopped.ref} stopped at "{step.id}", which has now run well on a retry.'
    title = f"Run the rest: {listing(rest.steps)}?"
    ask(
        Question(kind="approval", key=decisions.THE_REST, title=title, body=body, bound_to=body, options=options),
        review,
    )


def _describe(retry: Outcome) -> str:
    if retry.decision:
        return f"A retry waits for your yes in {retry.decision.ref}."
    if retry.went_wrong:
        return f"A retry went wrong too. {_YOURS}"
    return f"A retry went well, but this has come back before. It closes after {issues.STEADY_RUNS} good runs in a row."
