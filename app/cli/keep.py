from typing import Annotated

from cyclopts import Parameter

from prefect_pulse.app import repairs
from prefect_pulse.app.cli.terminal import show
from prefect_pulse.wording import listing


def keep(ref: Annotated[str, Parameter(name="ID")], /) -> None:
    """From then on the step runs your files again, with your rights. pulse issues shows the diff.

    Args:
        ref: The repair, such as f3.
    """
    repair = repairs.keep(ref)
    show(f"Wrote the repair into {listing(list(repair.patch.base))}.")
    show(f"To take it back: pulse undo {repair.ref}")
