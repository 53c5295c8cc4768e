"""The one executor, for an action that the permission check or the owner has allowed."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from prefect_pulse.flows.follow_on import ask_if_deployed, offer_the_rest
from prefect_pulse.flows.own_runs import start_run
from prefect_pulse.ledger import issues, repairs, rule_tests, runs, workflows
from prefect_pulse.ledger.database import writing
from prefect_pulse.ledger.tables import Decision, Run
from prefect_pulse.policy import actions
from prefect_pulse.policy.changes import assess
from prefect_pulse.policy.modules import DRIFT
from prefect_pulse.policy.runs import BAD
from prefect_pulse.tasks import edits, files
from prefect_pulse.tasks.inspection import inspect
from prefect_pulse.tasks.repair import in_use
from prefect_pulse.wording import count, listing, one_line
from prefect_pulse.workflow.folder import PLAN, SOUL, Workflow
from prefect_pulse.workflow.reading import read_text


@dataclass(frozen=True)
class Outcome:
    text: str
    went_wrong: bool = False
    run: Run | None = None
    files: Sequence[str] = ()
    decision: Decision | None = None


def execute(action: actions.Action, workflow: Workflow, pass_id: int | None) -> Outcome:
    match action:
        case actions.RunSteps():
            return _run(action, workflow, pass_id)
        case actions.CallTool():
            from prefect_pulse.tasks.mcp_servers import call_tool

            went_well, said = call_tool(workflow, action)
            return Outcome(f"{action.tool} {'answered' if went_well else 'failed'}: {said}", went_wrong=not went_well)
        case actions.EditFile():
            return _edit(action, workflow, pass_id)
        case actions.StartTest():
            rule_tests.start(workflow, action)
            return Outcome(
                f"The new wording holds for the next {count(action.runs, 'run')}, then the rule binds again."
            )
        case actions.MarkReviewed():
            return _mark_reviewed(action.step, workflow)
        case actions.CloseIssue():
            issues.close(issues.Ending(issues.get(action.issue).id, "not_a_problem", "You closed it."))
            return Outcome(f"Issue {action.issue} is closed.")
        case actions.WritePatch() | actions.MarkDeployed() | actions.TryAgain():
            return Outcome(_see_to_an_issue(action, workflow, unasked=pass_id is not None))
        case _:
            with files.turn_on(workflow.id) as folder:
                return _write(action, workflow, folder)


def _run(action: actions.RunSteps, workflow: Workflow, pass_id: int | None) -> Outcome:
    run, kept = start_run(action, workflow, pass_id)
    trouble = [f"{step.step} {step.reason}" for step in runs.steps_of(run) if step.reason]
    return Outcome("; ".join([f"Run {run.ref}: {run.status}", *trouble]) + ".", run.status in BAD, run, kept)


def _edit(action: actions.EditFile, workflow: Workflow, pass_id: int | None) -> Outcome:
    """No normal run meets a change before it has been tried: the folder is held, and a kill takes it back."""
    with files.turn_on(workflow.id) as folder:
        planned = assess(action, workflow)
        with folder.standing_in({action.path: planned.after}):
            changed = workflows.open_by_id(workflow.id)
            harmless = takewhile(lambda step: changed.effects_of(step) == "none", planned.altered)
            tried = [step.id for step in harmless if planned.is_tried]
            trial = _run(actions.RunSteps(steps=tried, purpose="extra"), changed, pass_id) if tried else None
        if trial and trial.went_wrong:
            return Outcome(f"The change was tried and taken back. {trial.text}", went_wrong=True, run=trial.run)
        if read_text(folder.path / action.path) != planned.before:
            return Outcome(f"{action.path} was edited during the trial, and that edit stands.", went_wrong=True)
        change = folder.write(f"Changed {action.path}: {action.why}", {action.path: planned.after}, announced=True)
        if change is None:
            return Outcome(f"{action.path} is like that already.")
    said = f"It was tried. {trial.text} " if trial else ""
    return Outcome(
        f"Changed {action.path}. {said}To take it back: pulse undo {change.ref}", files=trial.files if trial else ()
    )


def _write(
    action: actions.WriteWork | actions.RewireNeed | actions.SetRule, workflow: Workflow, folder: files.Folder
) -> Outcome:
    match action:
        case actions.WriteWork():
            title = action.headline or f"Wrote {action.path}"
            content = {action.path: action.content.encode(errors="replace")}
            folder.write(title, content, key=action.key, announced=bool(action.headline))
            return Outcome(f"Wrote {action.path}.", files=[action.path])
        case actions.RewireNeed():
            title = f'Rewired step "{action.step}" to need {action.new}, since {action.old} was renamed.'
            folder.write(title, {PLAN: edits.rewired_plan(workflow, action)}, key=action.key, announced=True)
            return Outcome(title)
        case actions.SetRule():
            done = {"confirm": "Confirmed", "remove": "Removed", "reword": "Reworded"}[action.how]
            title = f'{done} the rule "{one_line(action.rule, 200)}" in {SOUL}.'
            change = folder.write(title, {SOUL: edits.edited_soul(workflow, action)})
            return Outcome(f"{title} To take it back: pulse undo {change.ref}" if change else title)


def _see_to_an_issue(
    action: actions.WritePatch | actions.MarkDeployed | actions.TryAgain, workflow: Workflow, unasked: bool
) -> str:
    if isinstance(action, actions.TryAgain):
        issues.renew(workflow.id, action.issue_key)
        return "Pulse will look again, in the next fix run."
    if isinstance(action, actions.MarkDeployed):
        repairs.mark_deployed(repairs.awaiting(workflow.id, action.repair_key))
        return "The next run of the deployment will show whether the repair holds."
    repair = repairs.awaiting(workflow.id, action.patch.key)
    in_use.write(repair, workflow, unasked)
    said = f"Wrote the repair into {listing(list(action.patch.base))}. To take it back: pulse undo {repair.ref}"
    if workflow.plan.step(action.step).deployment:
        return f"{said}\n{ask_if_deployed(repair, workflow)}"
    rest = offer_the_rest(issues.by_id(repair.issue_id), workflow, has_run_well=False)
    return f"{said}\nTo finish the run that stopped: pulse answer {rest} approve" if rest else said


def _mark_reviewed(step: str, workflow: Workflow) -> Outcome:
    mark = inspect(workflow).marks[step]
    with writing():
        workflows.mark_reviewed(workflow.id, {step: mark})
        for issue in (issue for issue in issues.open_issues(workflow.id, DRIFT) if issue.step == step):
            issues.close(issues.Ending(issue.id, "not_a_problem", "You marked the step reviewed."))
    return Outcome(f'Step "{step}" is marked reviewed.')
