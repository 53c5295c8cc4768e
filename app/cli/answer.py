from typing import Annotated

from cyclopts import Parameter

from prefect_pulse.app import owner
from prefect_pulse.app.cli.arguments import Json
from prefect_pulse.app.cli.terminal import show, show_json


def answer(
    ref: Annotated[str, Parameter(name="ID")], option: str, /, *, note: str | None = None, json: Json = False
) -> int:
    """
    Args:
        ref: The decision, such as d3.
        option: One of its options. Those of an approval are approve and reject.
        note: Your reason, which Goal Work reads; or, to clarify a rule, its new wording.
    """
    decision = owner.answer(ref, option, note)
    if json:
        show_json({"id": decision.ref, "state": decision.state, "outcome": decision.outcome})
    else:
        show(f"Not applied. {decision.outcome}" if decision.state == "unapplied" else decision.outcome)
    return int(decision.state != "applied")
