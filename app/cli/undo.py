from typing import Annotated

from cyclopts import Parameter

from prefect_pulse.app import repairs
from prefect_pulse.app.cli.arguments import Flag
from prefect_pulse.app.cli.terminal import ask, is_interactive, show
from prefect_pulse.errors import InputError
from prefect_pulse.ledger.tables import Repair
from prefect_pulse.tasks.files import ChangedSince


def undo(ref: Annotated[str, Parameter(name="ID")], /, *, force: Flag = False) -> None:
    """
    Args:
        ref: A change, such as c3, or a repair, such as f3.
        force: Undo it even though its files have been edited since.
    """
    try:
        undone = repairs.undo(ref, force)
    except ChangedSince as edited:
        if not is_interactive():
            raise InputError(f"{edited} Nothing was changed. Add --force to undo it anyway.") from None
        show(str(edited))
        if ask("Undo it anyway?", "no", ("yes", "no")) == "no":
            show("Nothing changed.")
            return
        undone = repairs.undo(ref, force=True)
    if isinstance(undone, Repair):
        show(f'Step "{undone.step}" runs without that repair again, and its issue is open.')
    else:
        show(undone.title)
        show(f"To have it back: pulse undo {undone.ref}")
