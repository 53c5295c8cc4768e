"""Moving a whole ledger from its SQLite file to PostgreSQL."""

import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import sqlalchemy as sql
from sqlmodel import Session, select

from prefect_pulse.errors import InputError
from prefect_pulse.ledger import database, leases
from prefect_pulse.ledger.tables import Lease, Registration
from prefect_pulse.settings import home
from prefect_pulse.wording import listing

BATCH = 5000
_TABLES = [table for table in Registration.metadata.sorted_tables if table.name != Lease.__tablename__]


def move() -> int:
    """Copies every row with its id, or none. Returns how many there were."""
    file = database.ledger_file()
    if not database.is_shared():
        raise InputError("Set PULSE_DATABASE_URL to the PostgreSQL database that the ledger is to move to.")
    if not file.exists():
        raise InputError(f"There is no ledger at {file}. Set PULSE_HOME to the folder that has it.")
    if (marker := database.moved_marker(file)).exists():
        raise InputError(f"{file} was moved already, so it is out of date. To copy it even so, delete {marker}.")
    try:
        with (
            closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True)) as original,
            TemporaryDirectory(dir=home()) as spare,
        ):
            moved = _move(original, Path(spare, file.name))
    except sqlite3.DatabaseError as error:
        raise InputError(f"{file} cannot be copied: {error}. Nothing was moved.") from None
    marker.write_text(f"{database.place_of(database.engine())}\n")
    return moved


def _move(original: sqlite3.Connection, copy: Path) -> int:
    """By way of a copy, so that a ledger from an older Pulse is upgraded while its own file stays as it was."""
    version = _version(original)
    with closing(sqlite3.connect(copy)) as duplicate:
        original.backup(duplicate)
    with Session(database.open_ledger(copy)) as source, database.writing() as target:
        _require_unused(source)
        _require_empty(target)
        moved = sum(_copy(table, source.connection(), target.connection()) for table in _TABLES)
        if _version(original) != version:
            raise InputError("Something wrote to the old ledger meanwhile, so nothing was moved. Stop it, and retry.")
    return moved


def _version(original: sqlite3.Connection) -> int:
    """It changes whenever another connection commits."""
    return int(original.execute("PRAGMA data_version").fetchone()[0])


def _require_unused(source: Session) -> None:
    if users := sorted({str(lease.pid) for lease in source.exec(select(Lease)) if leases.is_live(lease)}):
        raise InputError(
            f"The old ledger is in use by process {listing(users)}. Stop pulse serve and any command. "
            "The embedded Prefect server exits five minutes later, or when you end it."
        )


def _require_empty(target: Session) -> None:
    if there := list(target.exec(select(Registration.id))):
        place = database.place_of(database.engine())
        raise InputError(f"{place} has a ledger already, with {listing(there)}. Move to an empty database.")


def _copy(table: sql.Table, source: sql.Connection, target: sql.Connection) -> int:
    copied = 0
    for rows in source.execute(table.select().order_by(*table.primary_key)).mappings().partitions(BATCH):
        target.execute(table.insert(), [dict(row) for row in rows])
        copied += len(rows)
    return copied
