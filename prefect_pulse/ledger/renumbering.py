"""New ids for an archive's rows where the ledger has given theirs to others, with every reference kept true."""

import re

import sqlalchemy as sql

from prefect_pulse.ledger.archive import BATCH, MODELS, TABLES, History, Values
from prefect_pulse.ledger.batches import batches
from prefect_pulse.ledger.columns import Table
from prefect_pulse.ledger.tables import Change, Decision, Issue, News, Notice, Repair, Review, Run, WorkItem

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


class Renumbering:
    """Rows keep their ids if they can. Where one is taken, all of that table's move up together, and keep order."""

    def __init__(self, connection: sql.Connection, history: History) -> None:
        self._shifts = {model: shift for model in TABLES if (shift := _shift(connection, model, history))}
        named = (model for model in self._shifts if model in _LETTERS.values())
        self._moved_ids = {model: {row["id"] for row in history.rows(model)} for model in named}
        self._pointers = {model: self._pointers_of(model) for model in TABLES}

    @property
    def shows(self) -> bool:
        """Whether an id that the owner sees has changed."""
        return bool(self._moved_ids)

    def moved(self, model: type[Table], row: Values) -> Values:
        moved = row | {name: row[name] + shift for name, shift in self._pointers[model].items() if row[name]}
        moved |= {name: self._prose(row[name]) for name in _PROSE.get(model, ())}
        if model in (Notice, Decision):
            moved["key"] = _KEY.sub(lambda key: f"{key[1]}/{self._id(_KEYED[key[1]], key[2])}", row["key"])
        if model is Decision:
            options = [self._option(option) for option in row["asked"]["options"]]
            words = {name: self._prose(row["asked"][name]) for name in ("title", "body")}
            moved["asked"] = row["asked"] | words | {"key": moved["key"], "options": options}
        if model is WorkItem:
            moved["links"] = [self._prose(link) if _REFERENCE.fullmatch(link) else link for link in row["links"]]
        return moved

    def _pointers_of(self, model: type[Table]) -> dict[str, int]:
        """Its columns that hold an id which moves, and by how much."""
        targets = {key.parent.name: MODELS[key.column.table] for key in TABLES[model].foreign_keys}
        targets |= {"id": model} | ({"news_read": News} if model is Review else {})
        return {name: self._shifts[target] for name, target in targets.items() if target in self._shifts}

    def _option(self, option: Values) -> Values:
        action = option.get("action") or {}
        return option | {"action": action | {"issue": self._prose(action["issue"])}} if "issue" in action else option

    def _prose(self, text: str) -> str:
        return _REFERENCE.sub(lambda ref: f"{ref[1]}{self._id(_LETTERS[ref[1]], ref[2])}", text)

    def _id(self, model: type[Table], number: str) -> str:
        return str(int(number) + self._shifts[model]) if int(number) in self._moved_ids.get(model, ()) else number


def _shift(connection: sql.Connection, model: type[Table], history: History) -> int:
    column = TABLES[model].autoincrement_column
    if column is None or (highest := connection.scalar(sql.select(sql.func.max(column)))) is None:
        return 0
    wanted = batches((row["id"] for row in history.rows(model)), BATCH)
    return highest if any(connection.scalar(sql.select(sql.exists().where(column.in_(ids)))) for ids in wanted) else 0
