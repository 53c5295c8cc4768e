"""One workflow's rows, out of a ledger and into another. It follows the tables' metadata, so none is forgotten."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

import sqlalchemy as sql
from pydantic import BaseModel, TypeAdapter, create_model
from pydantic_core import to_json
from sqlmodel import Session, col, select

from prefect_pulse import clock
from prefect_pulse.errors import InputError
from prefect_pulse.ledger import decisions, marks
from prefect_pulse.ledger.columns import Table
from prefect_pulse.ledger.database import reading, writing
from prefect_pulse.ledger.tables import (
    Change,
    Decision,
    Event,
    Issue,
    Lease,
    News,
    Notice,
    Pass,
    Registration,
    Repair,
    Review,
    Run,
    WorkItem,
)

Values = dict[str, Any]
Rows = dict[type[Table], list[Values]]
Outcome = Literal["restored", "renumbered", "kept"]
"""The archive's rows came in with their own ids, or with new ones, or the ledger's were no older and stayed."""

_MODELS = {mapper.local_table: mapper.class_ for mapper in Table._sa_registry.mappers}
TABLES: dict[type[Table], sql.Table] = {
    _MODELS[table]: table for table in Table.metadata.sorted_tables if _MODELS[table] is not Lease
}
"""Each after those that it refers to."""

_NEVER = datetime.min.replace(tzinfo=UTC)
_ACTIVITY = ((Run, "started_at"), (Pass, "started_at"), (Decision, "answered_at"), (Change, "at"))
_PROSE = {
    Change: ("title",),
    Decision: ("outcome",),
    Issue: ("resolution",),
    News: ("subject", "text"),
    Repair: ("outcome",),
    Review: ("reason", "due_reason"),
}
"""The columns in which Pulse names rows, as in "Run r12". A step's output is not among them: its r2 is its own."""
_LETTERS: dict[str, type[Table]] = {model.letter: model for model in (Run, Decision, Change, Issue, Repair, WorkItem)}
_REFERENCE = re.compile(rf"(?<![\w/.-])([{''.join(_LETTERS)}])(\d+)(?![\w/-]|\.\w)")
_KEYED: dict[str, type[Table]] = {"issue": Issue, "decision": Decision}
_KEY = re.compile(rf"^({'|'.join(_KEYED)})/(\d+)$")


@dataclass(frozen=True)
class History:
    workflow_id: str
    rows: Rows


def dump(workflow_id: str) -> Iterator[bytes]:
    """A line of JSON for each row, all as they stood at one moment."""
    with reading() as session:
        for model, table in TABLES.items():
            for row in session.connection().execute(sql.select(table).where(_owner(model) == workflow_id)).mappings():
                yield to_json([table.name, dict(row)]) + b"\n"


def earlier_versions(workflow_id: str) -> list[tuple[str, str]]:
    """Each path and version that an undo would put back."""
    with reading() as session:
        applied = session.exec(select(Change).filter_by(workflow_id=workflow_id, state="applied"))
        return [(path, before) for change in applied for path, (before, _) in change.files.items() if before]


def read(workflow_id: str, lines: Iterable[bytes]) -> History:
    """Raises ValueError unless these are one workflow's rows. A column added since then gets its default."""
    known = {table.name: (model, _shape(model)) for model, table in TABLES.items()}
    rows: Rows = {model: [] for model in TABLES}
    for name, values in map(TypeAdapter(tuple[str, Values]).validate_json, lines):
        if name not in known:
            raise ValueError(f"there is no table {name}")
        model, shape = known[name]
        rows[model].append(row := vars(shape.model_validate(values)))
        if any(isinstance(value, datetime) and value.tzinfo is None for value in row.values()):
            raise ValueError(f"a time in {name} has no zone")
    owners = {row[_owner(model).name] for model in rows for row in rows[model]}
    if owners != {workflow_id} or len(rows[Registration]) != 1:
        raise ValueError("these are not the rows of one workflow")
    return History(workflow_id, rows)


def take_in(history: History, folder: Path) -> Outcome:
    """Of the ledger's history and the archive's, the newer stands. Either way, nothing in it happens twice."""
    workflow_id = history.workflow_id
    with writing() as session:
        outcome: Outcome = "kept"
        settled = _settled(session, history)
        if not _is_up_to_date(session, history):
            outcome = _replace(session, history)
            _leave_the_past(session, workflow_id)
        session.get_one(Registration, workflow_id).folder = str(folder)
        for decision in decisions.in_state(workflow_id, *decisions.UNSETTLED):
            if ending := settled.get((decision.key, decision.asked_at)):
                decision.sqlmodel_update({name: ending[name] for name in ("state", "answer", "note", "answered_at")})
            elif decision.state != "open":
                decisions.settle(decision, "unapplied", "It came back with a backup, so it may have happened already.")
    return outcome


def _owner(model: type[Table]) -> sql.ColumnElement[str]:
    return TABLES[model].c["id" if model is Registration else "workflow_id"]


def _shape(model: type[Table]) -> type[BaseModel]:
    """The same fields in a plain model, which checks a row far faster than a mapped one does."""
    fields: Values = {name: (field.annotation, field) for name, field in model.model_fields.items()}
    return create_model(model.__name__, **fields)


def _settled(session: Session, history: History) -> dict[tuple[str, datetime], Values]:
    """The decisions that either side knows to be over. Their ids may differ, so key and time tell them apart."""
    here = session.connection().execute(sql.select(TABLES[Decision]).where(_owner(Decision) == history.workflow_id))
    both = [*history.rows[Decision], *map(dict, here.mappings())]
    return {(row["key"], row["asked_at"]): row for row in both if row["state"] in ("applied", "failed", "withdrawn")}


def _is_up_to_date(session: Session, history: History) -> bool:
    registered = session.scalar(select(Registration.registered_at).filter_by(id=history.workflow_id))
    here = max(
        session.scalar(sql.select(sql.func.max(TABLES[model].c[at])).where(_owner(model) == history.workflow_id))
        or _NEVER
        for model, at in _ACTIVITY
    )
    if registered == history.rows[Registration][0]["registered_at"]:
        return all((row[at] or _NEVER) <= here for model, at in _ACTIVITY for row in history.rows[model])
    if here != _NEVER:
        raise InputError(
            f'The ledger has the history of another workflow with the id "{history.workflow_id}", which a restore '
            "would erase. Set PULSE_HOME to a new folder, and restore there."
        )
    return False


def _replace(session: Session, history: History) -> Outcome:
    connection = session.connection()
    for model, table in reversed(TABLES.items()):
        connection.execute(table.delete().where(_owner(model) == history.workflow_id))
    numbering = _Numbering(connection, history.rows)
    try:
        for model, rows in history.rows.items():
            if rows and model is not Event:
                connection.execute(TABLES[model].insert(), [numbering.moved(model, row) for row in rows])
    except (sql.exc.IntegrityError, LookupError, TypeError, AttributeError, OverflowError):
        raise InputError("The rows in the backup do not fit together. Try an earlier one.") from None
    return "renumbered" if any(numbering.shifts[model] for model in _LETTERS.values()) else "restored"


def _leave_the_past(session: Session, workflow_id: str) -> None:
    """Whatever was waiting when the archive was made may have been done since, on the old machine."""
    now = clock.now()
    session.exec(sql.update(Notice).where(col(Notice.workflow_id) == workflow_id).values(send_at=None))
    marks.keep_only(workflow_id, "schedule/", ())  # So each schedule counts from now, as a new one does.
    row = session.get_one(Registration, workflow_id)
    row.early_at, row.chosen_at = None, row.chosen_at if row.chosen_at and row.chosen_at > now else None
    warning = "This came back with a backup. If you answered it before, that answer may have been carried out.\n"
    for decision in decisions.in_state(workflow_id, "open"):
        decision.asked = decision.asked | {"body": warning + decision.question.body.removeprefix(warning)}


class _Numbering:
    """Rows keep their ids if they can. Where one is taken, all of that table's move up together, and keep order."""

    def __init__(self, connection: sql.Connection, rows: Rows) -> None:
        self._ids = {model: {row["id"] for row in rows[model]} for model in rows if self._is_numbered(model)}
        self.shifts: dict[type[Table], int] = {}
        for model, ids in self._ids.items():
            taken = set(connection.scalars(sql.select(TABLES[model].c.id)))
            self.shifts[model] = max(taken) if taken & ids else 0

    def moved(self, model: type[Table], row: Mapping[str, Any]) -> Values:
        moved = dict(row)
        for column in TABLES[model].columns:
            points_at = next((_MODELS[key.column.table] for key in column.foreign_keys), None)
            if (target := model if column.name == "id" else points_at) in self.shifts and row[column.name]:
                moved[column.name] += self.shifts[target]
        moved |= {name: self._prose(row[name]) for name in _PROSE.get(model, ())}
        if model in (Notice, Decision):
            moved["key"] = _KEY.sub(lambda key: f"{key[1]}/{self._id(_KEYED[key[1]], key[2])}", row["key"])
        if model is Decision:
            options = [self._option(option) for option in row["asked"]["options"]]
            moved["asked"] = row["asked"] | {"key": moved["key"], "options": options}
        if model is WorkItem:
            moved["links"] = [self._prose(link) if _REFERENCE.fullmatch(link) else link for link in row["links"]]
        if model is Review and row["news_read"]:
            moved["news_read"] += self.shifts[News]
        return moved

    def _option(self, option: Values) -> Values:
        action = option.get("action") or {}
        return option | {"action": action | {"issue": self._prose(action["issue"])}} if "issue" in action else option

    def _prose(self, text: str) -> str:
        return _REFERENCE.sub(lambda ref: f"{ref[1]}{self._id(_LETTERS[ref[1]], ref[2])}", text)

    def _id(self, model: type[Table], number: str) -> str:
        return str(int(number) + self.shifts[model]) if int(number) in self._ids[model] else number

    @staticmethod
    def _is_numbered(model: type[Table]) -> bool:
        return TABLES[model].autoincrement_column is not None
