"""The ledger in a SQLite file."""

import sqlite3
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, create_engine, event


def engine(path: Path, patience: int) -> Engine:
    database = create_engine(URL.create("sqlite", database=str(path)), connect_args={"timeout": patience})
    event.listen(database, "connect", _configure)
    event.listen(database, "begin", _begin)
    return database


def is_damage(error: BaseException) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT"))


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
