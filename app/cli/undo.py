from typing import Annotated

from cyclopts import Parameter

from prefect_pulse.app import owner
from prefect_pulse.app.cli.terminal import ask, is_interactive, show
from prefect_pulse.errors import InputError
from prefect_pulse.tasks.files import ChangedSince


def undo(
    ref: Annotated[str, Parameter(name="ID")], /, *, force: Annotated[bool, Parameter(show_default=False)] = False
) -> None:
    """
    Args:
        ref: The change, such as c3.
        force: Undo it even though its files have been edited since.
    """
    try:
        change = owner.undo(ref, force)
    except ChangedSince as edited:
        if not is_interactive():
            raise InputError(f"{edited} Nothing was changed. Add --force to undo it anyway.") from None
        show(str(edited))
        if ask("Undo it anyway?", "no", ("yes", "no")) == "no":
            show("Nothing changed.")
            return
        change = owner.undo(ref, force=True)
    show(change.title)
    show(f"To have it back: pulse undo {change.ref}")
