"""What the tables share: their base classes, and the kinds of column."""

import re
from typing import Any, ClassVar, Self

from sqlalchemy import JSON, MetaData, String
from sqlalchemy.orm import registry
from sqlmodel import Field, Session, SQLModel

from prefect_pulse.errors import InputError

# Named constraints, so that a migration can alter them on SQLite.
_NAMES = {
    "pk": "pk_%(table_name)s",
    "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    "uq": "uq_%(table_name)s_%(column_0_N_name)s",
    "fk": "fk_%(table_name)s_%(column_0_name)s",
}


class Table(SQLModel, registry=registry(metadata=MetaData(naming_convention=_NAMES))):
    """Has its own registry, since the owner's program may use SQLModel too."""


class Row(Table):
    """A numbered row of one workflow. Those that people refer to have a letter before the number, as in d12."""

    letter: ClassVar[str] = ""
    noun: ClassVar[str] = "row"

    id: int = Field(default=None, primary_key=True)
    workflow_id: str = Field(foreign_key="pulse_workflow.id")

    @property
    def ref(self) -> str:
        return f"{self.letter}{self.id}"

    @classmethod
    def by_ref(cls, session: Session, ref: str, workflow_id: str | None = None) -> Self:
        match = re.fullmatch(rf"{cls.letter}?([0-9]{{1,9}})", ref.strip().lower())
        row = session.get(cls, int(match[1])) if match else None
        if row is None or workflow_id not in (None, row.workflow_id):
            raise InputError(f'There is no {cls.noun} "{ref[:40]}". An id looks like {cls.letter}12.')
        return row


def word(**options: Any) -> Any:
    """One of a fixed set of words, stored as text so that a new one needs no migration."""
    return Field(sa_type=String, **options)


def document(empty: type) -> Any:
    return Field(default_factory=empty, sa_type=JSON)
