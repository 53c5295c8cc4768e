"""The journal of writes to a workflow's files."""

from os.path import commonpath
from pathlib import PurePath

from sqlmodel import col, exists, func, select

from prefect_pulse.ledger import workflows
from prefect_pulse.ledger.database import reading, writing
from prefect_pulse.ledger.tables import Change, ChangeState, Registration


def begin(change: Change) -> Change:
    change.scope = (commonpath(list(change.files)) or ".") if change.files else ""
    with writing() as session:
        session.add(change)
        session.flush()
    return change


def commit(change: Change, undoes: Change | None) -> Change:
    with writing() as session:
        row = session.get_one(Change, change.id)
        row.state = "applied"
        if undoes:
            session.get_one(Change, undoes.id).state = "undone"
        if not row.by_owner and row.root is None:
            for path, (before, after) in row.files.items():
                workflows.own_write(row.workflow_id, path, before, after)
    return row


def note_act(workflow_id: str, title: str, key: str) -> None:
    """Something outward that Pulse did unasked. It is listed as done, and has no undo."""
    begin(Change(workflow_id=workflow_id, title=title, key=key, announced=True, state="applied"))


def by_pulse(workflow_id: str, path: str) -> list[list[str | None]]:
    """The versions before and after each write of Pulse's own to a file."""
    could_hold_it = col(Change.scope).in_([path, *map(str, PurePath(path).parents)])
    own = select(Change).filter_by(workflow_id=workflow_id, by_owner=False).where(could_hold_it)
    with reading() as session:
        return [change.files[path] for change in session.exec(own) if path in change.files]


def times(workflow_id: str, key: str) -> int:
    with reading() as session:
        return session.exec(select(func.count()).select_from(Change).filter_by(workflow_id=workflow_id, key=key)).one()


def abandon(change: Change) -> None:
    """One with no files of its own was there only to be rolled back, and may come with every run, so it is not kept."""
    with writing() as session:
        row = session.get_one(Change, change.id)
        row.state = "abandoned"
        if not row.files:
            session.delete(row)


def get(ref: str) -> Change:
    with reading() as session:
        return Change.by_ref(session, ref)


def unfinished(workflow_id: str) -> list[Change]:
    """Newest first, as they are to be rolled back."""
    found = select(Change).filter_by(workflow_id=workflow_id, state="writing").order_by(col(Change.id).desc())
    with reading() as session:
        return list(session.exec(found))


def workflows_with_unfinished() -> list[str]:
    writes = exists().where(col(Change.workflow_id) == Registration.id, col(Change.state) == "writing")
    with reading() as session:
        return list(session.exec(select(Registration.id).where(writes)))


def last_state(workflow_id: str, key: str) -> ChangeState | None:
    found = select(Change).filter_by(workflow_id=workflow_id, key=key).order_by(col(Change.id).desc()).limit(1)
    with reading() as session:
        change = session.exec(found).first()
    return change.state if change else None


def announced(workflow_id: str, most: int) -> list[Change]:
    found = select(Change).filter_by(workflow_id=workflow_id, announced=True).where(Change.state == "applied")
    with reading() as session:
        return list(session.exec(found.order_by(col(Change.id).desc()).limit(most)))
