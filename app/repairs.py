"""Keep and Undo."""

from prefect_pulse.errors import InputError
from prefect_pulse.ledger import changes, repairs, workflows
from prefect_pulse.ledger.tables import Change, Repair
from prefect_pulse.tasks import files
from prefect_pulse.tasks.repair import in_use


def keep(ref: str) -> Repair:
    """Writes a repair that is in force, or that a failed run dropped, into the owner's files."""
    with files.turn_on(repairs.get(ref).workflow_id):
        workflow = workflows.open_by_id(repairs.get(ref).workflow_id)
        in_use.judge(workflow)
        repair = repairs.get(ref)
        was_in_force = repair.state == "dropped" and repair.proof == "replay" and repair.change_id is None
        # Writing a part of a later repair would drop the rest of it.
        can_come_back = was_in_force and not repairs.is_part_of_another(repair) and repair.patch.fits(workflow.folder)
        if repair.state != "in_force" and not can_come_back:
            said = {"written": "in your files already", "proposed": "waiting for your answer to its decision"}
            raise InputError(f"{repair.ref} is {said.get(repair.state, repair.state)}. {repair.outcome}".strip())
        in_use.write(repair, workflow)
    return repairs.get(ref)


def undo(ref: str, force: bool = False) -> Change | Repair:
    """A repair, or a change. It works even when that has left the workflow's files unreadable."""
    if ref.strip().lower().startswith(Repair.letter):
        return _undo_repair(repairs.get(ref), force)
    change = changes.get(ref)
    if (repair := repairs.last_with(change.workflow_id, change_id=change.id)) and repair.state in repairs.IN_USE:
        return _undo_repair(repair, force)
    with files.turn_on(change.workflow_id) as folder:
        return folder.undo(ref, force)


def _undo_repair(repair: Repair, force: bool) -> Repair:
    in_use.undo(repair, force)
    return repairs.current(repair)
