"""Repairs. One that is in force lives here, and not in the owner's files."""

from sqlmodel import case, col, func, select

from prefect_pulse import clock
from prefect_pulse.errors import InputError
from prefect_pulse.ledger import changes, issues
from prefect_pulse.ledger.database import reading, writing
from prefect_pulse.ledger.issues import Ending
from prefect_pulse.ledger.tables import Change, Decision, Issue, Repair, RepairState
from prefect_pulse.workflow.codebase import Codebase
from prefect_pulse.workflow.folder import Workflow

IN_USE: tuple[RepairState, ...] = ("in_force", "written", "deployed")
PROOFS = {"replay": "a replay", "verify": "your verify command", "regression": "a regression test"}
_PART_OF = "It is part of {} now."


def add(repair: Repair) -> Repair:
    """It takes the place of any patch that was waiting for a yes on the same issue."""
    with writing() as session:
        if repair.state != "refused":
            withdraw_proposals(issues.by_id(repair.issue_id), "dropped", "A later repair took its place.")
        session.add(repair)
        session.flush()
    return repair


def put_in_force(repair: Repair) -> None:
    with writing():
        if earlier := in_force(repair.workflow_id).get(repair.step):
            move(earlier, "dropped", _PART_OF.format(repair.ref))
        move(repair, "in_force", on_trial=True)
        _close_as_fixed(repair)


def mark_written(repair: Repair, change: Change | None, awaits_deployment: bool) -> None:
    """Only a proof closes the issue now. Otherwise it waits for a real run."""
    with writing():
        was_in_force, issue = current(repair).state == "in_force", issues.by_id(repair.issue_id)
        row = move(repair, "written", on_trial=not (awaits_deployment or was_in_force))
        row.change_id = change.id if change else None
        if was_in_force:
            return
        if (earlier := in_force(repair.workflow_id).get(repair.step)) and repair.patch.builds_on(earlier.patch):
            move(earlier, "dropped", _PART_OF.format(repair.ref))
        if awaits_deployment:
            issues.leave_to_owner(issue, "The patch is in its source, and is judged once you say that it is deployed.")
        elif repair.proof:
            _close_as_fixed(repair)
        else:
            issues.leave_to_owner(issue, "The untested patch is written. This closes once the step runs well.")


def mark_deployed(repair: Repair) -> None:
    with writing():
        move(repair, "deployed", on_trial=True)
        issues.leave_to_owner(issues.by_id(repair.issue_id), "The patch is deployed. This closes once it runs well.")


def withdraw_proposals(issue: Issue, state: RepairState, why: str) -> None:
    for repair in (it for it in in_state(issue.workflow_id, "proposed") if it.issue_id == issue.id):
        move(repair, state, why)


def move(repair: Repair, state: RepairState, outcome: str = "", on_trial: bool = False) -> Repair:
    with writing():
        row = current(repair)
        row.at = row.at if row.state == state else clock.now()
        row.state, row.outcome, row.on_trial = state, outcome, on_trial
    return row


def retire(repair: Repair, state: RepairState, why: str) -> Repair | None:
    """An earlier repair that it had taken in did no wrong, so that one is in force again, and is returned."""
    with writing():
        move(repair, state, why)
        earlier = last_with(repair.workflow_id, state="dropped", outcome=_PART_OF.format(repair.ref))
        return move(earlier, "in_force") if earlier and repair.step not in in_force(repair.workflow_id) else None


def is_part_of_another(repair: Repair) -> bool:
    return repair.outcome.startswith(_PART_OF.partition("{")[0])


def drop_outdated(workflow: Workflow) -> None:
    """The owner's own edit wins over a repair that is not in their files yet."""
    for repair in in_state(workflow.id, "in_force", "proposed"):
        if why := _why_outdated(repair, workflow):
            with writing():
                issue = issues.by_id(repair.issue_id)
                # A write that is under way, or that a kill has cut off, is no edit of the owner's.
                if current(repair).state == repair.state and not changes.unfinished(workflow.id):
                    earlier = retire(repair, "dropped", why)
                    if repair.state == "proposed" and issue.closed_at is None:
                        issues.take_up_again(issue, why)
                    if earlier:  # It may be outdated too.
                        drop_outdated(workflow)


def get(ref: str) -> Repair:
    with reading() as session:
        return Repair.by_ref(session, ref)


def current(repair: Repair) -> Repair:
    with reading() as session:
        return session.get_one(Repair, repair.id)


def last_with(workflow_id: str, **same: object) -> Repair | None:
    found = select(Repair).filter_by(workflow_id=workflow_id, **same).order_by(col(Repair.id).desc())
    with reading() as session:
        return session.exec(found.limit(1)).first()


def awaiting(workflow_id: str, key: str) -> Repair:
    """The one that an answer is about."""
    repair = last_with(workflow_id, key=key, state="proposed") or last_with(workflow_id, key=key, state="written")
    if repair is None:
        raise InputError("That repair has been dropped since.")
    return repair


def follow_answer(decision: Decision) -> None:
    """A no ends the issue that waited on it. A yes that could not be carried out hands it back to Technical."""
    with writing():
        waiting = (it for it in issues.open_issues(decision.workflow_id) if it.disposition == "user_decision")
        if not (issue := next((it for it in waiting if it.subject == decision.key), None)):
            return
        if decision.state != "applied":
            withdraw_proposals(issue, "dropped", decision.outcome)
            issues.take_up_again(issue, decision.outcome)
        elif decision.chosen.action is None:
            said = f'You answered "{decision.chosen.label}". {decision.note or ""}'.strip()
            withdraw_proposals(issue, "rejected", said)
            issues.close(Ending(issue.id, "user_decision", said))


def in_force(workflow_id: str) -> dict[str, Repair]:
    return {repair.step: repair for repair in in_state(workflow_id, "in_force")}


def being_watched(workflow_id: str) -> list[Repair]:
    """Those that a run which goes wrong would count against."""
    on_trial = select(Repair).filter_by(workflow_id=workflow_id, on_trial=True)
    with reading() as session:
        written = session.exec(on_trial.where(col(Repair.state).in_(("written", "deployed")))).all()
    return [*in_state(workflow_id, "in_force"), *written]


def in_state(workflow_id: str, *states: RepairState, most: int | None = None) -> list[Repair]:
    """Newest first."""
    found = select(Repair).where(Repair.workflow_id == workflow_id, col(Repair.state).in_(states))
    with reading() as session:
        return list(session.exec(found.order_by(col(Repair.at).desc()).limit(most)))


def of_issue(issue: Issue, most: int) -> list[Repair]:
    """Newest first."""
    with reading() as session:
        return list(
            session.exec(select(Repair).filter_by(issue_id=issue.id).order_by(col(Repair.id).desc()).limit(most))
        )


def latest_of(found: list[Issue]) -> dict[int, Repair]:
    """By the issue's id. One that is in use comes before any later try."""
    in_use = func.max(case((col(Repair.state).in_(IN_USE), Repair.id)))
    last = select(func.coalesce(in_use, func.max(Repair.id))).where(
        col(Repair.issue_id).in_([issue.id for issue in found])
    )
    wanted = select(Repair).where(col(Repair.id).in_(last.group_by(col(Repair.issue_id))))
    with reading() as session:
        return {repair.issue_id: repair for repair in session.exec(wanted)}


def _close_as_fixed(repair: Repair) -> None:
    issues.close(Ending(repair.issue_id, "fixed", f"{repair.summary} Proven by {PROOFS[repair.proof or '']}."))


def _why_outdated(repair: Repair, workflow: Workflow) -> str | None:
    step = next((step for step in workflow.plan.steps if step.id == repair.step), None)
    if step is None:
        return "Its step is no longer in the plan."
    # An owner who applies a deployment's patch by hand has yet to say that it is deployed.
    if not (step.deployment or repair.patch.fits(Codebase(workflow, step).root)):
        return "Its files were edited, and that edit stands."
    if repair.state == "in_force" and not (step.run and workflow.is_harmless(step)):
        return "Its step is no longer a harmless command."
    if repair.state == "proposed" and issues.by_id(repair.issue_id).disposition != "user_decision":
        return "Its issue no longer waits for it."
    return None
