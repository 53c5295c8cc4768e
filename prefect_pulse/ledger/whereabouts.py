"""Which workflows are this machine's to look after, when several machines share a ledger."""

from uuid import uuid4

from sqlmodel import col, select

from prefect_pulse import clock
from prefect_pulse.ledger import marks, workflows
from prefect_pulse.ledger.database import is_shared, reading, writing
from prefect_pulse.ledger.tables import Mark, Registration
from prefect_pulse.settings import home

_KEPT_BY = "home"
_REDEPLOYED = "redeployed"


def is_here(workflow_id: str) -> bool:
    """A folder that cannot be found has gone only if this home had it at that path. Otherwise it is elsewhere."""
    if not is_shared():
        return True
    if _is_another_homes(workflow_id):
        return False
    return not workflows.is_gone(workflow_id) or marks.get(workflow_id, _KEPT_BY) == _own_claim(workflow_id)


def why_not_served(workflow_id: str) -> str | None:
    """For a folder that can be seen from here, and so looks as if it were served from here."""
    if not (is_shared() and _is_another_homes(workflow_id)) or workflows.is_gone(workflow_id):
        return None
    return (
        f"{workflow_id} belongs to another PULSE_HOME, so pulse serve leaves it alone here. "
        f"To move it to this one, run pulse deploy {workflow_id} with --pool NAME, or with --leave for no pool."
    )


def claim(workflow_id: str) -> bool:
    """Whether it is here, noting that it is. The first home to claim a folder keeps it."""
    if not is_shared():
        return True
    with writing():
        if (found := is_here(workflow_id)) and not workflows.is_gone(workflow_id):
            bring_here(workflow_id)
    return found


def bring_here(workflow_id: str) -> None:
    """Takes it from any other home, which only the owner's command may do."""
    if is_shared():
        with writing():
            if _is_another_homes(workflow_id):
                note_redeployed(workflow_id)  # So the other's service lets go of it at once.
            marks.advance(workflow_id, _KEPT_BY, _own_claim(workflow_id))


def _own_claim(workflow_id: str) -> str:
    return f"{_this_home()} {workflows.registration(workflow_id).folder}"


def _is_another_homes(workflow_id: str) -> bool:
    """A claim is to a path. It lapses when a command uses the workflow at another."""
    keeper, _, folder = (marks.get(workflow_id, _KEPT_BY) or "").partition(" ")
    return folder == workflows.registration(workflow_id).folder and keeper != _this_home()


def _this_home() -> str:
    """Not its path, which machines have in common, nor its machine, which a container changes at each start."""
    file = home() / "home.id"
    if not file.exists():
        with writing():  # Writers take turns, so only one makes it.
            if not file.exists():
                (draft := file.with_suffix(".new")).write_text(uuid4().hex)
                draft.replace(file)
    return file.read_text().strip()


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
