"""The one executor. An action that is allowed runs now; any other waits in a decision, and runs here after a yes."""

from collections.abc import Sequence
from dataclasses import dataclass

from prefect_pulse.errors import Refused
from prefect_pulse.flows.own_runs import start_run
from prefect_pulse.flows.review import Review
from prefect_pulse.ledger import decisions, issues, reviews, runs, workflows
from prefect_pulse.ledger.database import writing
from prefect_pulse.ledger.tables import Decision, Run
from prefect_pulse.policy.actions import (
    Action,
    CloseIssue,
    MarkReviewed,
    Option,
    Question,
    RewireNeed,
    RunSteps,
    SetRule,
    WriteWork,
)
from prefect_pulse.policy.modules import DRIFT
from prefect_pulse.policy.permissions import why_ask
from prefect_pulse.policy.runs import BAD
from prefect_pulse.tasks import edits, files
from prefect_pulse.tasks.binding import binding, shown
from prefect_pulse.tasks.inspection import inspect
from prefect_pulse.wording import listing, one_line
from prefect_pulse.workflow.folder import PLAN, SOUL, Workflow


@dataclass(frozen=True)
class Outcome:
    text: str
    run: Run | None = None
    files: Sequence[str] = ()
    decision: Decision | None = None

    @property
    def went_wrong(self) -> bool:
        return self.run is not None and self.run.status in BAD


def attempt(action: Action, review: Review, why: str = "", key: str | None = None) -> Outcome:
    reviews.running(review.row)
    workflow = review.reread()
    is_run = isinstance(action, RunSteps)
    if reason := why_ask(action, workflow, drift_due=is_run and bool(inspect(workflow).due)):
        assert isinstance(action, RunSteps), "other actions that need a yes are put as questions"
        decision = ask(_approval(action, why, reason, key), review)
        return Outcome(f"Not run, because {reason}. The owner is asked in {decision.ref}.", decision=decision)
    cap = workflow.config.pulse.budget.per_pass_step_runs
    if isinstance(action, RunSteps) and runs.steps_run_in(review.row.pass_id) + len(action.steps) > cap:
        raise Refused(f"A pass runs at most {cap} steps (per_pass_step_runs).")
    return execute(action, workflow, review.row.pass_id)


def ask(question: Question, review: Review) -> Decision:
    reviews.running(review.row)
    words = {"title": review.secrets.redact(question.title), "body": review.secrets.redact(question.body)}
    question = question.model_copy(update={**words, "shown": shown(question, review.workflow)})
    return decisions.ask(review.workflow.id, review.row.module, question, binding(question, review.workflow))


def execute(action: Action, workflow: Workflow, pass_id: int | None) -> Outcome:
    """Only for an action that the permission check, or the owner, has allowed."""
    if isinstance(action, RunSteps):
        run, kept = start_run(action, workflow, pass_id)
        trouble = [f"{step.step} {step.reason}" for step in runs.steps_of(run) if step.reason]
        return Outcome("; ".join([f"Run {run.ref}: {run.status}", *trouble]) + ".", run, kept)
    if isinstance(action, MarkReviewed):
        return _mark_reviewed(action.step, workflow)
    if isinstance(action, CloseIssue):
        issues.close(issues.Ending(issues.get(action.issue).id, "not_a_problem", "You closed it."))
        return Outcome(f"Issue {action.issue} is closed.")
    with files.turn_on(workflow.id) as folder:
        match action:
            case WriteWork():
                title = action.headline or f"Wrote {action.path}"
                content = {action.path: action.content.encode(errors="replace")}
                folder.write(title, content, key=action.key, announced=bool(action.headline))
                return Outcome(f"Wrote {action.path}.", files=[action.path])
            case RewireNeed():
                title = f'Rewired step "{action.step}" to need {action.new}, since {action.old} was renamed.'
                plan = {PLAN: edits.rewired_plan(workflow, action).encode()}
                folder.write(title, plan, key=action.key, announced=True)
                return Outcome(title)
            case SetRule():
                done = {"confirm": "Confirmed", "remove": "Removed", "reword": "Reworded"}[action.how]
                title = f'{done} the rule "{one_line(action.rule, 200)}" in {SOUL}.'
                change = folder.write(title, {SOUL: edits.edited_soul(workflow, action).encode()})
                return Outcome(f"{title} To take it back: pulse undo {change.ref}" if change else title)


def _mark_reviewed(step: str, workflow: Workflow) -> Outcome:
    mark = inspect(workflow).marks[step]
    with writing():
        workflows.mark_reviewed(workflow.id, {step: mark})
        for issue in (issue for issue in issues.open_issues(workflow.id, DRIFT) if issue.step == step):
            issues.close(issues.Ending(issue.id, "not_a_problem", "You marked the step reviewed."))
    return Outcome(f'Step "{step}" is marked reviewed.')


def _approval(action: RunSteps, why: str, reason: str, key: str | None) -> Question:
    return Question(
        kind="approval",
        key=key or f"run/{action.model_dump_json()}",
        title=f"{'Retry' if action.purpose == 'retry' else 'Run'} {listing(action.steps)}?",
        body=f"{why} Pulse asks because {reason}.".strip(),
        options=[Option(id="approve", label="Run it now", action=action), Option(id="reject", label="Do not run it")],
        recommendation="approve",
    )
