"""Ending an issue with the owner, where there is no patch to offer them."""

from prefect_pulse import clock
from prefect_pulse.ledger import decisions, issues, repairs, triage
from prefect_pulse.ledger.database import writing
from prefect_pulse.ledger.issues import MOST_TRIES
from prefect_pulse.ledger.tables import Decision, Issue
from prefect_pulse.policy.actions import Option, Question, TryAgain
from prefect_pulse.policy.modules import TECHNICAL
from prefect_pulse.tasks.binding import as_it_stands
from prefect_pulse.wording import one_line
from prefect_pulse.workflow.folder import Workflow


def put_to_owner(issue: Issue, workflow: Workflow, title: str, body: str) -> Decision:
    options = [
        Option(id="again", label="Have Pulse look again", action=TryAgain(issue_key=issue.key)),
        Option(id="mine", label="Leave it to me"),
    ]
    # The issue's own state keeps this from being asked twice, so an earlier answer to it does not stand.
    question = Question(
        kind="question", key=issue.subject, title=title, body=body, options=options, bound_to=str(clock.now())
    )
    standing = as_it_stands(question, workflow)
    with writing():
        decision = decisions.ask(workflow.id, TECHNICAL, *standing)
        issues.leave_to_owner(issue, f"{decision.question.body} You were asked in {decision.ref}.")
    return decision


def give_up_on_the_stubborn(workflow: Workflow) -> None:
    for issue in issues.open_issues(workflow.id, TECHNICAL):
        if issue.tries >= MOST_TRIES and issue.disposition is None and not triage.recovery(issue, workflow.plan):
            tried = [
                f"Tried: {it.summary} {one_line((it.outcome or it.seen).partition(chr(10))[0], 200)}"
                for it in repairs.of_issue(issue, MOST_TRIES)
            ]
            body = [issue.title, *tried, "If you have Pulse look again, a note can tell it what you know."]
            put_to_owner(
                issue, workflow, f'Pulse could not repair "{issue.step}" in {MOST_TRIES} tries.', "\n".join(body)
            )
