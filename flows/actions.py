"""An action that is allowed runs now. Any other waits in a decision, and runs through the same executor after a yes."""

from prefect_pulse.errors import Refused
from prefect_pulse.flows.executor import Outcome, execute
from prefect_pulse.flows.review import Review
from prefect_pulse.ledger import changes, decisions, marks, reviews, runs
from prefect_pulse.ledger.tables import Decision
from prefect_pulse.policy.actions import Action, CallTool, EditFile, Option, Question, RunSteps
from prefect_pulse.policy.permissions import check_parameters, why_ask
from prefect_pulse.tasks.binding import as_it_stands, still_holds
from prefect_pulse.tasks.inspection import inspect
from prefect_pulse.wording import listing
from prefect_pulse.workflow.folder import Workflow, digest

Askable = RunSteps | CallTool | EditFile
"""The actions that a yes can allow."""

_UNKNOWN = "outward/"


def attempt(action: Action, review: Review, why: str = "", key: str | None = None) -> Outcome:
    reviews.running(review.row)
    workflow = review.reread()
    action = _plainest(action, workflow) if isinstance(action, RunSteps) else action
    drift_due = isinstance(action, RunSteps | EditFile) and bool(inspect(workflow).due)
    reason = why_ask(action, workflow, drift_due)
    if not isinstance(action, Askable):
        if reason:
            raise Refused("Only the owner can do that.")
        return execute(action, workflow, review.row.pass_id)
    key = key or _key(action, workflow)
    if reason := _with_history(reason, action, key, workflow):
        decision = ask(_approval(action, why, reason, key), review)
        return Outcome(f"Not done, because {reason}. The owner is asked in {decision.ref}.", decision=decision)
    if isinstance(action, RunSteps):
        _check_step_cap(action, review)
    if not _is_outward(action, workflow):
        return execute(action, workflow, review.row.pass_id)
    _count_outward(action, review, why)
    marks.advance(workflow.id, _UNKNOWN + key, "begun")
    outcome = execute(action, workflow, review.row.pass_id)
    marks.advance(workflow.id, _UNKNOWN + key, "begun" if outcome.went_wrong else "ended")
    return outcome


def ask(question: Question, review: Review) -> Decision:
    reviews.running(review.row)
    for it in decisions.in_state(review.workflow.id, "open") if question.kind == "approval" else ():
        is_own_approval = it.module == review.row.module and it.question.kind == "approval"
        if is_own_approval and not still_holds(it.question, it.binding, review.workflow):
            decisions.withdraw(it.workflow_id, it.key, "What it showed has changed.")
    return decisions.ask(review.workflow.id, review.row.module, *as_it_stands(question, review.workflow))


def _key(action: Askable, workflow: Workflow) -> str:
    """By a draft's text and not its name, and without the model's reasons: neither makes a refused thing new."""
    inputs = action.inputs if isinstance(action, RunSteps) else {}
    drafts = sorted(f"{need} {digest((workflow.folder / name).read_bytes())}" for need, name in inputs.items())
    return f"approval/{digest(action.model_dump_json(exclude={'why', 'inputs'}) + str(drafts))}"


def _with_history(reason: str | None, action: Askable, key: str, workflow: Workflow) -> str | None:
    """What the slider allows is still not done over the owner's head, nor twice. Nor is a repeat asked as if new."""
    last = decisions.last_with(workflow.id, key)
    if last and (last.state == "open" or last.answer == "reject"):
        return reason or "it has been put to the owner before"
    if last and last.state in ("answered", "applying", "unapplied"):
        raise Refused(f"The owner has approved this in {last.ref}, and it may have happened already.")
    went_wrong = last and last.state == "failed" and _is_outward(action, workflow)
    if went_wrong or marks.get(workflow.id, _UNKNOWN + key) == "begun":
        return ", and ".join(filter(None, [reason, "an earlier try may or may not have happened"]))
    return reason


def _plainest(action: RunSteps, workflow: Workflow) -> RunSteps:
    """Spelling out a default does not make a refused run a new one."""
    steps = [workflow.plan.step(name) for name in action.steps]
    check_parameters(steps, action.params)
    given = [(name, value, step) for step in steps for name, value in step.params_with(action.params).items()]
    differing = {name: value for name, value, step in given if value != step.params[name]}
    return action.model_copy(update={"params": dict(sorted(differing.items()))})


def _check_step_cap(action: RunSteps, review: Review) -> None:
    cap = review.workflow.config.pulse.budget.per_pass_step_runs
    if runs.steps_run_in(review.row.pass_id) + len(action.steps) > cap:
        raise Refused(f"A pass runs at most {cap} steps (per_pass_step_runs).")


def _count_outward(action: Askable, review: Review, why: str) -> None:
    """What reaches outside has the same cap. It is recorded first, in case it is cut off."""
    workflow = review.workflow
    cap, key = workflow.config.pulse.budget.per_pass_step_runs, f"outward/{review.row.started_at}"
    if changes.times(workflow.id, key) >= cap:
        raise Refused(f"A pass does at most {cap} outward things (per_pass_step_runs).")
    title = f"Unasked, as Full allows: {_name(action)}. {why}".strip()
    changes.note_act(workflow.id, review.secrets.redact(title), key)


def _is_outward(action: Action, workflow: Workflow) -> bool:
    if isinstance(action, RunSteps):
        return any(workflow.effects_of(workflow.plan.step(name)) != "none" for name in action.steps)
    return isinstance(action, CallTool) and workflow.config.server(action.server).effects_of(action.tool) != "none"


def _name(action: Askable) -> str:
    match action:
        case RunSteps():
            return f"{'Retry' if action.purpose == 'retry' else 'Run'} {listing(action.steps)}"
        case CallTool():
            return f"Call {action.tool} on {action.server}"
        case EditFile():
            return f"Change {action.path}"


def _approval(action: Askable, why: str, reason: str, key: str) -> Question:
    return Question(
        kind="approval",
        key=key,
        title=f"{_name(action)}?",
        body=f"{why} Pulse asks because {reason}.".strip(),
        options=[Option(id="approve", label="Do it now", action=action), Option(id="reject", label="Do not do it")],
        recommendation="approve",
    )
