"""How far each recurring job of a workflow has got."""

from collections.abc import Iterable

from sqlmodel import col, delete, select

from prefect_pulse.ledger.database import reading, writing
from prefect_pulse.ledger.tables import Mark


def get(workflow_id: str, key: str) -> str | None:
    with reading() as session:
        mark = session.get(Mark, (workflow_id, key))
    return mark.value if mark else None


def under(workflow_id: str, prefix: str) -> dict[str, str]:
    found = select(Mark).where(Mark.workflow_id == workflow_id, col(Mark.key).startswith(prefix))
    with reading() as session:
        return {mark.key.removeprefix(prefix): mark.value for mark in session.exec(found)}


def advance(workflow_id: str, key: str, value: str) -> bool:
    """Sets the mark. Of several processes that set the same value, exactly one is told True."""
    if get(workflow_id, key) == value:
        return False
    with writing() as session:
        is_new = get(workflow_id, key) != value
        session.merge(Mark(workflow_id=workflow_id, key=key, value=value))
    return is_new


def keep_only(workflow_id: str, prefix: str, keys: Iterable[str]) -> None:
    """Forgets the other marks whose keys start with `prefix`."""
    others = col(Mark.key).startswith(prefix) & col(Mark.key).not_in(list(keys))
    with writing() as session:
        session.exec(delete(Mark).filter_by(workflow_id=workflow_id).where(others))
