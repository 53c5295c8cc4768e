"""Opening the ledger, and its transactions."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, create_engine, event, inspect, text
from sqlmodel import Session

from prefect_pulse.errors import PulseError
from prefect_pulse.settings import home

REVISION = "0002"
"""The newest migration. Knowing it here spares every command the import of Alembic."""

_PATIENCE_SECONDS = 120
_current = threading.local()


@contextmanager
def writing() -> Iterator[Session]:
    """A transaction that commits whole or not at all. Writers take turns, and one inside another joins it."""
    if session := getattr(_current, "session", None):
        yield session
        return
    with Session(engine().execution_options(writes=True), expire_on_commit=False) as session, session.begin():
        _current.session = session
        try:
            yield session
        finally:
            _current.session = None


@contextmanager
def reading() -> Iterator[Session]:
    """Never waits for a writer. Inside a transaction, it sees that transaction's writes."""
    if session := getattr(_current, "session", None):
        yield session
        return
    with Session(engine(), expire_on_commit=False) as session:
        yield session


def engine() -> Engine:
    return _open(home() / "ledger.db")


@cache
def _open(path: Path) -> Engine:
    database = create_engine(URL.create("sqlite", database=str(path)), connect_args={"timeout": _PATIENCE_SECONDS})
    event.listen(database, "connect", _configure)
    event.listen(database, "begin", _begin)
    with database.connect() as connection:
        stored = _stored_revision(connection)
    if stored != REVISION:
        if stored and stored > REVISION:
            raise PulseError(f"{path} was written by a newer Pulse. Upgrade Pulse to open it.")
        from prefect_pulse.ledger.migrations.upgrade import upgrade

        with database.execution_options(writes=True).begin() as connection:
            upgrade(connection)
    return database


def _stored_revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    return revision


def _configure(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None
    connection.execute("PRAGMA foreign_keys = ON")
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
        except sqlite3.OperationalError as error:
            # Two processes that create the ledger together both ask for this, and SQLite does not queue them.
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
        else:
            return


def _begin(connection: Connection) -> None:
    # A deferred transaction that later writes fails at once if another wrote meanwhile. An immediate one waits.
    connection.exec_driver_sql("BEGIN IMMEDIATE" if connection.get_execution_options().get("writes") else "BEGIN")
