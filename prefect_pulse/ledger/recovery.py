"""Closing what a dead process left open."""

from sqlmodel import select

from prefect_pulse.ledger import decisions, leases, passes, runs
from prefect_pulse.ledger.database import reading, writing
from prefect_pulse.ledger.tables import Decision, Pass, Run


def sweep(workflow_id: str) -> None:
    """Nothing stays "running" once the lease that it ran under is gone."""
    if not _orphans(workflow_id):
        return
    with writing():
        for orphan in _orphans(workflow_id):
            match orphan:
                case Run():
                    runs.finish(orphan, cut_off="lost")
                case Pass():
                    passes.fail(orphan, "It crashed: its process died.")
                case Decision():
                    decisions.settle(orphan, "unapplied", "It was cut off, so it may or may not have happened.")


def _orphans(workflow_id: str) -> list[Run | Pass | Decision]:
    with reading() as session:
        unfinished: list[Run | Pass | Decision] = [
            *session.exec(select(Run).filter_by(workflow_id=workflow_id, status="running")),
            *session.exec(select(Pass).filter_by(workflow_id=workflow_id, status="running")),
            *decisions.in_state(workflow_id, "applying"),
        ]
    holders = {lease.holder for lease in leases.all_live()} if unfinished else set()
    return [row for row in unfinished if row.holder not in holders]
