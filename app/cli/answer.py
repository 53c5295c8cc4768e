import os
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from cyclopts import Parameter

from prefect_pulse.app import owner
from prefect_pulse.app.amending import Amendment
from prefect_pulse.app.cli.arguments import Json
from prefect_pulse.app.cli.terminal import show, show_json
from prefect_pulse.errors import InputError
from prefect_pulse.ledger import decisions, workflows
from prefect_pulse.policy.permissions import MAX_PREPARED_BYTES
from prefect_pulse.workflow.plan import Effects


def answer(
    ref: Annotated[str, Parameter(name="ID")],
    option: str,
    /,
    *,
    note: str | None = None,
    edit: bool = False,
    draft: Path | None = None,
    declare: Effects | None = None,
    runs: int | None = None,
    json: Json = False,
) -> int:
    """
    Args:
        ref: The decision, such as d3.
        option: One of its options. Those of an approval are approve and reject.
        note: Your reason, which Goal Work reads; or, to clarify a rule, its new wording.
        edit: Open the draft in $EDITOR, and approve what you save.
        draft: Approve this file in place of the draft.
        declare: Also declare the effects of the undeclared step or tool.
        runs: For the answer test: how many runs.
    """
    text = _read(draft) if draft else _edited(ref, option) if edit else None
    decision = owner.answer(ref, option, note, Amendment(text, declare, runs))
    if json:
        show_json({"id": decision.ref, "state": decision.state, "outcome": decision.outcome})
    else:
        show(f"Not applied. {decision.outcome}" if decision.state == "unapplied" else decision.outcome)
    return int(decision.state != "applied")


def _read(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(MAX_PREPARED_BYTES + 1)


def _edited(ref: str, option: str) -> bytes:
    decision = decisions.get(ref)
    name = decision.question.draft
    if name is None or decision.state != "open" or decision.option(option).action is None:
        raise InputError(f"{decision.ref} has no draft to edit with that answer.")
    with TemporaryDirectory() as folder:
        copy = Path(
            shutil.copyfile(workflows.open_by_id(decision.workflow_id).folder / name, Path(folder, Path(name).name))
        )
        editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
        if subprocess.run(["/bin/sh", "-c", f'{editor} "$1"', "editor", copy], check=False).returncode:
            raise InputError("The editor failed, so nothing was approved. Set EDITOR, or use --draft FILE.")
        return _read(copy)
