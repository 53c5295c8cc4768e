"""A repair after its proof: written into the files, taken back, or judged by the real runs that follow."""

from contextlib import suppress
from functools import partial

from prefect_pulse.errors import InputError
from prefect_pulse.ledger import changes, issues, outbox, repairs, runs, triage
from prefect_pulse.ledger.database import writing
from prefect_pulse.ledger.issues import Ending
from prefect_pulse.ledger.tables import Change, Issue, Repair, StepRun
from prefect_pulse.policy.runs import BAD, GOOD, NORMAL, RunVerdict
from prefect_pulse.tasks import files
from prefect_pulse.tasks.steps.patched import NOT_FROM_A_COPY
from prefect_pulse.workflow.codebase import Codebase
from prefect_pulse.workflow.folder import Workflow

_UNASKED = "repair/unasked"
_MOST_RUNS_READ = 20


def write(repair: Repair, workflow: Workflow, unasked: bool = False) -> None:
    """Whole or not at all, and only over the files that it was tried on."""
    step = workflow.plan.step(repair.step)
    root, title = Codebase(workflow, step).root, f'Repaired step "{step.id}": {repair.summary}'
    record = partial(repairs.mark_written, repair, awaits_deployment=bool(step.deployment))
    with files.turn_on(workflow.id) as folder:
        folder.at(root).write(title, repair.patch.files(root), key=_UNASKED * unasked, then=record)


def undo(repair: Repair, force: bool) -> None:
    with files.turn_on(repair.workflow_id) as folder:
        repair = repairs.current(repair)
        if repair.state not in repairs.IN_USE:
            raise InputError(f"{repair.ref} is {repair.state}, so there is nothing to undo. {repair.outcome}".strip())
        if change := _change_of(repair):
            folder.undo(change.ref, force, then=lambda _: _record_undone(repair))
        else:
            _record_undone(repair)


def judge(workflow: Workflow) -> None:
    """Brings each repair up to date with the owner's edits and the runs so far. It can be called at any time."""
    repairs.drop_outdated(workflow)
    judge_by_runs(workflow.id)


def judge_by_runs(workflow_id: str) -> None:
    for repair in repairs.being_watched(workflow_id):
        issue = issues.by_id(repair.issue_id)
        for run in _runs_with(repair):
            if _counts_against(run, repair, issue):
                _let_go(repair, run)
                break
            if repair.on_trial and run.origin in NORMAL and triage.went_well(issue, run):
                _bear_out(repair)
                break


def _runs_with(repair: Repair) -> list[StepRun]:
    """Oldest first. One in force is judged after every run, so only the last is news."""
    is_in_force = repair.state == "in_force"
    latest = runs.latest(repair.workflow_id, repair.step, 1 if is_in_force else _MOST_RUNS_READ)
    tried = (
        run for run in reversed(latest) if run.started_at >= repair.at and run.status in ("ok", "failed", "hollow")
    )
    return [run for run in tried if run.under_repair == repair.key or not is_in_force]


def _counts_against(run: StepRun, repair: Repair, issue: Issue) -> bool:
    """What the owner has not seen must hold in its first real run. After that, an outage is an issue of its own."""
    if triage.went_well(issue, run):
        return False
    if run.status in GOOD or issues.fault_of(issue).shows_in(RunVerdict(run.status, run.reason), run.excerpt):
        return True
    is_unseen = repair.state == "in_force" or _unasked_change(repair) is not None
    return run.reason.startswith(NOT_FROM_A_COPY) or (
        is_unseen and repair.on_trial and not runs.of_step(run).had_params
    )


def _bear_out(repair: Repair) -> None:
    with writing():
        repairs.move(repair, repair.state)
        issue = issues.by_id(repair.issue_id)
        issue.tries = 0
        if issue.closed_at is None:
            issues.close(Ending(issue.id, "fixed", f"{repair.summary} The step has run well since."))


def _let_go(repair: Repair, run: StepRun) -> None:
    """What the owner has not seen is taken away. What they chose to write stays in their files."""
    why = f"In a real run, the step {run.reason if run.status in BAD else 'reported the same again'}."
    if change := _unasked_change(repair):
        with files.turn_on(repair.workflow_id) as folder, suppress(files.ChangedSince):
            folder.undo(change.ref, by_owner=False, then=lambda _: _record_failure(repair, run, why, is_gone=True))
            return
    _record_failure(repair, run, why, is_gone=repair.state == "in_force")


def _record_undone(repair: Repair) -> None:
    with writing():
        repairs.retire(repair, "undone", "You undid it.")
        issues.take_up_again(issues.by_id(repair.issue_id), "You undid its repair.", workable=False)


def _record_failure(repair: Repair, run: StepRun, why: str, is_gone: bool) -> None:
    with writing():
        if is_gone:
            repairs.retire(repair, "dropped", why)
        else:
            repairs.move(repair, repair.state, why)
        issues.take_up_again(issues.by_id(repair.issue_id), f"Its repair did not hold. {why}")
        if is_gone:  # That run's code is gone too, so its failure is no issue of its own.
            runs.mark_triaged(run)
            outbox.post(
                repair.workflow_id, f"dropped/{repair.step}", f'The repair of "{repair.step}" was dropped.', why
            )


def _unasked_change(repair: Repair) -> Change | None:
    change = _change_of(repair)
    return change if change and change.key == _UNASKED and repair.state == "written" else None


def _change_of(repair: Repair) -> Change | None:
    return changes.get(f"{Change.letter}{repair.change_id}") if repair.change_id else None
