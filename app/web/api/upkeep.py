"""Issues, and keeping or taking back what Pulse changed."""

from typing import Annotated

from fastapi import APIRouter, Path
from pydantic import BaseModel, ConfigDict

from prefect_pulse.app import owner
from prefect_pulse.app.repairs import keep, undo
from prefect_pulse.app.web.api.shapes import NamedWorkflow, StrictBody
from prefect_pulse.app.web.finding import or_not_found
from prefect_pulse.errors import Refused
from prefect_pulse.ledger import changes, repairs
from prefect_pulse.ledger.tables import Repair
from prefect_pulse.ledger.views.upkeep import Issues, RepairView, issue_lists, repair_view
from prefect_pulse.tasks.files import ChangedSince

router = APIRouter(tags=["Upkeep"])

RepairId = Annotated[str, Path(description="Such as f3.")]


class Undo(StrictBody):
    force: bool = False
    """Undo it even though its files have been edited since."""


class Undone(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    id: str
    """The repair that was taken back; or a new change, which can be undone in its turn."""
    title: str


@router.get("/workflows/{workflow_id}/issues")
def list_issues(workflow: NamedWorkflow) -> Issues:
    """Those that are open and the last 50 that were closed, each with its latest repair and the diff."""
    return issue_lists(workflow)


@router.post("/repairs/{repair_id}/keep")
def keep_repair(repair_id: RepairId) -> RepairView:
    """Write a repair that is in force into your files."""
    with or_not_found():
        repair = repairs.get(repair_id)
    owner.require_free_folder(repair.workflow_id)
    return repair_view(keep(repair.ref))


@router.post("/repairs/{repair_id}/undo")
def undo_repair(repair_id: RepairId, body: Undo | None = None) -> Undone:
    """Take back a repair, and open its issue again."""
    with or_not_found():
        repair = repairs.get(repair_id)
    return _undo(repair.workflow_id, repair.ref, body)


@router.post("/changes/{change_id}/undo")
def undo_change(change_id: Annotated[str, Path(description="Such as c3.")], body: Undo | None = None) -> Undone:
    """Take back a change to your files."""
    with or_not_found():
        change = changes.get(change_id)
    return _undo(change.workflow_id, change.ref, body)


def _undo(workflow_id: str, ref: str, body: Undo | None) -> Undone:
    owner.require_free_folder(workflow_id)
    try:
        undone = undo(ref, force=bool(body and body.force))
    except ChangedSince as edited:
        raise Refused(f'{edited} Nothing was changed. Send {{"force": true}} to undo it anyway.') from None
    return Undone(id=undone.ref, title=undone.summary if isinstance(undone, Repair) else undone.title)
