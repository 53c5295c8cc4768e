"""One workflow's rows as lines of JSON. It follows the tables' metadata, so none is forgotten."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from pydantic import BaseModel, TypeAdapter, create_model
from pydantic_core import to_json
from sqlmodel import select

from prefect_pulse.ledger.columns import Table
from prefect_pulse.ledger.database import reading
from prefect_pulse.ledger.tables import Change, Lease, Registration

Values = dict[str, Any]

BATCH = 2000
MODELS: dict[sql.FromClause, type[Table]] = {it.local_table: it.class_ for it in Table._sa_registry.mappers}
TABLES: dict[type[Table], sql.Table] = {
    MODELS[table]: table for table in Table.metadata.sorted_tables if MODELS[table] is not Lease
}
"""Each after those that it refers to."""

_LINE = TypeAdapter(tuple[str, Values])


class History:
    """The rows of an archive, checked. They wait in `spool`, a file a table, since years of them would fill memory."""

    def __init__(self, workflow_id: str, lines: Iterable[bytes], spool: Path) -> None:
        """Raises ValueError unless these are one workflow's rows."""
        self.workflow_id, self._spool = workflow_id, spool
        with ExitStack() as stack:
            files = {model: stack.enter_context(self._file(model).open("wb")) for model in TABLES}
            for line in lines:
                model, row = _parse(line)
                if row[owner_column(model).name] != workflow_id:
                    raise ValueError("a row is of another workflow")
                if any(isinstance(value, datetime) and value.tzinfo is None for value in row.values()):
                    raise ValueError(f"a time in {TABLES[model].name} has no zone")
                files[model].write(line.rstrip() + b"\n")
        [self.registration] = self.rows(Registration)

    def rows(self, model: type[Table]) -> Iterator[Values]:
        with self._file(model).open("rb") as lines:
            yield from (_parse(line)[1] for line in lines)

    def _file(self, model: type[Table]) -> Path:
        return self._spool / TABLES[model].name


@contextmanager
def snapshot(workflow_id: str) -> Iterator[Iterator[bytes]]:
    """A line for each row as it stands now, however much later the lines are read."""
    with reading() as session:
        session.get(Registration, workflow_id)  # A transaction sees what stood at its first read.
        yield (
            to_json([table.name, row]) + b"\n"
            for model, table in TABLES.items()
            for row in stored_rows(session.connection(), model, workflow_id)
        )


def stored_rows(connection: sql.Connection, model: type[Table], workflow_id: str) -> Iterator[Values]:
    own = sql.select(TABLES[model]).where(owner_column(model) == workflow_id)
    with connection.execute(own.execution_options(yield_per=BATCH)) as rows:
        names = list(rows.keys())
        yield from (dict(zip(names, row, strict=True)) for row in rows)


def earlier_versions(workflow_id: str) -> list[tuple[str, str]]:
    """Each path and version that an undo would put back."""
    with reading() as session:
        applied = session.exec(select(Change.files).filter_by(workflow_id=workflow_id, state="applied"))
        return [(path, before) for files in applied for path, (before, _) in files.items() if before]


def owner_column(model: type[Table]) -> sql.ColumnElement[str]:
    return TABLES[model].c["id" if model is Registration else "workflow_id"]


def _parse(line: bytes) -> tuple[type[Table], Values]:
    """A column that was added since the line was written gets its default."""
    name, values = _LINE.validate_json(line)
    model, shape = _shapes(name)
    return model, vars(shape.model_validate(values))


@cache
def _shapes(name: str) -> tuple[type[Table], type[BaseModel]]:
    """The table's model, and the same fields in a plain one, which checks a row far faster."""
    [model] = (model for model, table in TABLES.items() if table.name == name)
    fields: Values = {name: (field.annotation, field) for name, field in model.model_fields.items()}
    return model, create_model(model.__name__, **fields)
