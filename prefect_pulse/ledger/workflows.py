"""Which workflows exist, where they are, and what their owners have changed."""

from itertools import count
from pathlib import Path

from sqlmodel import Session, col, select

from prefect_pulse.errors import InputError
from prefect_pulse.ledger import news
from prefect_pulse.ledger.database import reading, writing
from prefect_pulse.ledger.tables import Registration
from prefect_pulse.wording import suggest
from prefect_pulse.workflow.config import Config
from prefect_pulse.workflow.folder import CONFIG, OWNER_FILES, Workflow, digest
from prefect_pulse.workflow.paths import from_folder
from prefect_pulse.workflow.pulse_block import PulseBlock
from prefect_pulse.workflow.reading import load


def open_workflow(reference: str) -> Workflow:
    """The workflow in a folder, or with an id. A folder is registered on first use."""
    workflow = register(Workflow.load(locate(reference)))
    if registration(workflow.id).forgotten:
        forget(workflow.id, forgotten=False)
    return workflow


def forget(workflow_id: str, forgotten: bool = True) -> None:
    with writing():
        registration(workflow_id).forgotten = forgotten


def open_by_id(workflow_id: str) -> Workflow:
    folder = Path(registration(workflow_id).folder)
    workflow = Workflow.load(folder)
    if workflow.id != workflow_id:
        raise InputError(f'{folder / CONFIG}: its id is now "{workflow.id}", not "{workflow_id}". Use the new id.')
    return register(workflow)


def locate(reference: str) -> Path:
    folder = from_folder(Path(), reference)
    if (folder / CONFIG).exists():
        return folder.resolve()
    known = {row.id: Path(row.folder) for row in registered()}
    if reference in known:
        return known[reference]
    if folder.is_dir():
        raise InputError(f"{folder} has no {CONFIG}. Make one with: pulse init {folder} --command CMD")
    hint = suggest(reference, known) if known else "Make one with: pulse init DIR --command CMD"
    raise InputError(f'"{reference}" is neither a folder nor the id of a workflow. {hint}')


def pulse_block(workflow_id: str) -> PulseBlock:
    """As it last could be read, so that a typo neither moves the timer nor turns Pulse back on."""
    row = registration(workflow_id)
    try:
        return load(Config, Path(row.folder, CONFIG)).pulse
    except InputError:
        return PulseBlock.model_validate(row.pulse)


def is_gone(workflow_id: str) -> bool:
    """Its folder has no workflow.json any more, or one with another id."""
    config = Path(registration(workflow_id).folder, CONFIG)
    try:
        return load(Config, config).id != workflow_id
    except InputError:
        return not config.exists()


def registered() -> list[Registration]:
    with reading() as session:
        return list(
            session.exec(select(Registration).filter_by(forgotten=False).order_by(col(Registration.registered_at)))
        )


def registration(workflow_id: str) -> Registration:
    with reading() as session:
        row = session.get(Registration, workflow_id)
    if row is None:
        raise InputError(
            f'No workflow has the id "{workflow_id}". {suggest(workflow_id, (it.id for it in registered()))}'
        )
    return row


def unused_id(wanted: str) -> str:
    """A new workflow must not inherit the history of an earlier one."""
    with reading() as session:
        taken = set(session.exec(select(Registration.id)))
    return next(name for number in count(1) if (name := f"{wanted}-{number}" if number > 1 else wanted) not in taken)


def mark_reviewed(workflow_id: str, marks: dict[str, str]) -> None:
    with writing() as session:
        row = session.get_one(Registration, workflow_id)
        row.reviewed = row.reviewed | marks


def notice_edits(workflow: Workflow) -> None:
    """Turns the owner's edits to the three files into news."""
    digests = {name: digest(path.read_bytes()) for name in OWNER_FILES if (path := workflow.folder / name).exists()}
    with writing() as session:
        row = session.get_one(Registration, workflow.id)
        for name in (name for name in OWNER_FILES if digests.get(name) != row.digests.get(name)):
            subject, text = (f"an edit to {name}", f"The owner edited {name}.")
            news.tell(workflow.id, *((subject, text) if row.digests else ("a new workflow", "The workflow is new.")))
        row.digests = digests


def own_write(workflow_id: str, path: str, before: str | None, after: str | None) -> None:
    """Keeps a write by Pulse from looking like an edit, without hiding an edit that came before it."""
    with writing() as session:
        row = session.get_one(Registration, workflow_id)
        if after and before and row.digests.get(path) == before:
            row.digests = row.digests | {path: after}


def register(workflow: Workflow) -> Workflow:
    outputs = {step.id: step.outputs for step in workflow.plan.steps}
    block = workflow.config.pulse.model_dump(mode="json", exclude_defaults=True)
    with reading() as session:
        row = session.get(Registration, workflow.id)
    if row is None or (row.folder, row.outputs, row.pulse) != (str(workflow.folder), outputs, block):
        with writing() as session:
            row = _claim_id(session, workflow)
            row.renamed = _renames(row, outputs)
            row.outputs, row.pulse = outputs, block
    return workflow


def _claim_id(session: Session, workflow: Workflow) -> Registration:
    row = session.get(Registration, workflow.id) or Registration(id=workflow.id, folder=str(workflow.folder))
    other = Path(row.folder, CONFIG)
    if other.exists() and not other.parent.samefile(workflow.folder) and load(Config, other).id == workflow.id:
        raise InputError(
            f'{workflow.folder / CONFIG}: the id "{workflow.id}" belongs to the workflow in {row.folder}. '
            "Give this one another id."
        )
    row.folder = str(workflow.folder)
    session.add(row)
    return row


def _renames(row: Registration, outputs: dict[str, list[str]]) -> dict[str, str | None]:
    """Former outputs. One that left a step just as another came has that one as its new name."""
    renamed = dict(row.renamed)
    for step, before in row.outputs.items():
        gone = [path for path in before if path not in outputs.get(step, [])]
        come = [path for path in outputs.get(step, []) if path not in before]
        successor = come[0] if len(gone) == len(come) == 1 else None
        renamed = {old: successor if new in gone else new for old, new in renamed.items()}
        renamed |= dict.fromkeys(gone, successor)
    current = {path for paths in outputs.values() for path in paths}
    return {old: new for old, new in renamed.items() if old not in current}
