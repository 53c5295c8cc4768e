"""Closing what a dead process left open."""

from sqlmodel import col, exists, select

from prefect_pulse.ledger import decisions, leases, outbox, passes, runs
from prefect_pulse.ledger.database import reading, writing
from prefect_pulse.ledger.tables import Decision, Mark, Pass, Registration, Run
from prefect_pulse.policy.runs import BAD

CUT_OFF = "It was cut off, so it may or may not have happened."


def sweep(workflow_id: str) -> None:
    """Nothing stays "running" once the lease that it ran under is gone."""
    if not _orphans(workflow_id):
        return
    with writing():
        for orphan in _orphans(workflow_id):
            match orphan:
                case Run():
                    _give_up_as_lost(orphan)
                case Pass():
                    passes.fail(orphan, "It crashed: its process died.")
                case Decision():
                    leave_unapplied(orphan, CUT_OFF)


def leave_unapplied(decision: Decision, why: str, did_nothing: bool = False) -> None:
    """An owner who has said yes takes it as done, and the next pass may be days away."""
    with writing():
        decisions.settle(decision, "unapplied", why, did_nothing)
        title = f"Your answer to {decision.ref} is not applied: {decision.question.title}"
        outbox.post(decision.workflow_id, f"unapplied/{decision.id}", title, f"{why} The next pass asks again.")


def workflows_marked(key: str) -> list[str]:
    """Those with a mark that a job sets as it begins and empties as it ends."""
    marked = exists().where(col(Mark.workflow_id) == Registration.id, col(Mark.key) == key, col(Mark.value) != "")
    with reading() as session:
        return list(session.exec(select(Registration.id).where(marked)))


def _give_up_as_lost(run: Run) -> None:
    """A lost step becomes an issue. A run that died between two steps has none, so the owner is told here."""
    lost, steps = runs.finish(run, cut_off="lost"), runs.steps_of(run)
    if lost.origin == "owner" and not any(step.status in BAD for step in steps):
        reached = f'after step "{steps[-1].step}"' if steps else "before its first step"
        outbox.post(run.workflow_id, f"lost/{run.id}", f"Run {run.ref} was lost.", f"Its process died {reached}.")


def _orphans(workflow_id: str) -> list[Run | Pass | Decision]:
    with reading() as session:
        unfinished: list[Run | Pass | Decision] = [
            *session.exec(select(Run).filter_by(workflow_id=workflow_id, status="running")),
            *session.exec(select(Pass).filter_by(workflow_id=workflow_id, status="running")),
            *decisions.in_state(workflow_id, "applying"),
        ]
    holders = {lease.holder for lease in leases.all_live()} if unfinished else set()
    return [row for row in unfinished if row.holder not in holders]
