"""Which workflows are this machine's to look after, when several machines share a ledger."""

from sqlmodel import col, select

from prefect_pulse import clock
from prefect_pulse.ledger import leases, marks, workflows
from prefect_pulse.ledger.database import is_shared, reading
from prefect_pulse.ledger.tables import Mark, Registration

_LAST_SEEN_ON = "machine"
_REDEPLOYED = "redeployed"


def is_here(workflow_id: str) -> bool:
    """A folder that cannot be found has gone only if this is where it was last seen. Otherwise it is elsewhere."""
    if not is_shared() or not workflows.is_gone(workflow_id):
        return True
    return marks.get(workflow_id, _LAST_SEEN_ON) == leases.this_machine()


def claim(workflow_id: str) -> bool:
    """Whether it is here, noting that it is."""
    if (found := is_here(workflow_id)) and is_shared():
        marks.advance(workflow_id, _LAST_SEEN_ON, leases.this_machine())
    return found


def note_redeployed(workflow_id: str) -> None:
    """Makes every service take the workflow up again, as after an edit."""
    marks.advance(workflow_id, _REDEPLOYED, clock.now().isoformat())


def forgotten() -> list[str]:
    """These are no machine's, so any may clear up after them."""
    with reading() as session:
        return list(session.exec(select(Registration.id).where(col(Registration.forgotten))))


def folders() -> list[tuple[str, str, str | None]]:
    """Each workflow's id and folder, and when it was last redeployed."""
    redeployed = (col(Mark.workflow_id) == Registration.id) & (col(Mark.key) == _REDEPLOYED)
    found = select(Registration.id, Registration.folder, Mark.value).outerjoin(Mark, redeployed)
    with reading() as session:
        return list(session.exec(found.where(~col(Registration.forgotten)).order_by(col(Registration.registered_at))))
