"""The questions that follow a mend: is it deployed, and should the run that stopped go on?"""

from contextlib import suppress

from prefect_pulse.errors import Refused
from prefect_pulse.ledger import decisions, issues, runs
from prefect_pulse.ledger.tables import Issue, Repair
from prefect_pulse.policy.actions import MarkDeployed, Option, Question, RunSteps
from prefect_pulse.policy.modules import TECHNICAL
from prefect_pulse.tasks.binding import as_it_stands
from prefect_pulse.wording import listing
from prefect_pulse.workflow.folder import Workflow


def ask_if_deployed(repair: Repair, workflow: Workflow) -> str:
    question = Question(
        kind="question",
        key=issues.by_id(repair.issue_id).subject,
        title=f'Is the repair of "{repair.step}" deployed?',
        body=f"{repair.summary} The patch is in its source. Runs are judged by it once you say that they use it.",
        options=[
            Option(id="deployed", label="Yes, it is deployed", action=MarkDeployed(repair_key=repair.key)),
            Option(id="mine", label="I will see to it myself"),
        ],
    )
    return f"Once it is deployed, say so: pulse answer {_ask(question, workflow)} deployed"


def offer_the_rest(issue: Issue, workflow: Workflow, has_run_well: bool) -> str | None:
    """A mend does not send the newsletter. Returns the decision, if the run that stopped is still the latest."""
    bad = issues.last_run(issue)
    stopped, latest = runs.of_step(bad) if bad else None, runs.last(workflow.id)
    if not (bad and stopped and latest) or latest.id != stopped.id or stopped.origin != "owner":
        return None
    held_back = [it.step for it in runs.steps_of(stopped) if it.status == "skipped"]
    steps = [bad.step] * (not has_run_well and issue.concern is None) + held_back + stopped.later_steps
    if not steps or stopped.had_params or not {step.id for step in workflow.plan.steps}.issuperset(steps):
        return None
    mended = "has now run well on a retry" if has_run_well else "is now mended. It may have done part of its work then"
    body = f'Run {stopped.ref} stopped at "{bad.step}", which {mended}.'
    options = [
        Option(id="approve", label="Run them now", action=RunSteps(steps=steps, purpose="late")),
        Option(id="reject", label="Wait for the next run"),
    ]
    title = f"Run the rest: {listing(steps)}?"
    with suppress(Refused):  # The owner has chosen to wait.
        rest = Question(kind="approval", key=decisions.THE_REST, title=title, body=body, bound_to=body, options=options)
        return _ask(rest, workflow)
    return None


def _ask(question: Question, workflow: Workflow) -> str:
    return decisions.ask(workflow.id, TECHNICAL, *as_it_stands(question, workflow)).ref
