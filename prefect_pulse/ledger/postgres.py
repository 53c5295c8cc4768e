"""The ledger on PostgreSQL, made to behave as it does on SQLite, so that no query need know which it has."""

import json
import re
import time
from collections.abc import Mapping, Sequence
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from pydantic import SecretStr
from sqlalchemy import URL, Connection, Dialect, Engine, Insert, Table, create_engine, event, make_url, text
from sqlalchemy.exc import ArgumentError

from prefect_pulse.errors import InputError

if TYPE_CHECKING:
    import psycopg

_WRITERS_TURN = int.from_bytes(b"pulse")
"""The key of the advisory lock that every writer takes first."""

# Either end notices within a minute that the other has vanished. Until then a writer would keep its turn.
_CLIENT = {"connect_timeout": "10", "keepalives_idle": "30", "keepalives_interval": "10", "tcp_user_timeout": "60000"}
_SERVER = {"tcp_keepalives_idle": 30, "tcp_keepalives_interval": 10, "tcp_keepalives_count": 3, "timezone": "UTC"}

_STRING_OR_CONSTANT = re.compile(r'"(?:[^"\\]|\\.)*"|Infinity|NaN')
_NO_PRIVILEGE = "42501"


def engine(address: SecretStr, patience: int) -> Engine:
    url = _parsed(address)
    if find_spec("psycopg") is None:
        raise InputError("PULSE_DATABASE_URL needs a driver. Install Pulse with it: prefect-pulse[postgres]")
    database = create_engine(url, pool_pre_ping=True, max_overflow=-1, json_serializer=_strict_json)
    event.listen(database, "do_connect", _Connector(patience).connect)
    event.listen(database, "connect", partial(_configure, patience))
    event.listen(database, "begin", _begin)
    event.listen(database, "after_execute", _keep_ids_growing)
    return database


def is_refusal(error: BaseException) -> bool:
    """The role lacks a right, such as that of creating tables."""
    return getattr(error, "sqlstate", None) == _NO_PRIVILEGE


def _parsed(address: SecretStr) -> URL:
    """No message quotes the URL: in one that is malformed, any part may be the password."""
    wrong = InputError(
        "PULSE_DATABASE_URL must look like postgresql://USER:PASSWORD@HOST:5432/DATABASE. "
        "In the password, write @ as %40 and % as %25."
    )
    try:
        url = make_url(address.get_secret_value().strip())
    except (ArgumentError, ValueError):
        raise wrong from None
    if url.get_backend_name() not in ("postgres", "postgresql") or "@" in f"{url.host}{url.database}":
        raise wrong
    query = {"application_name": "pulse", **_CLIENT, **url.query, "client_encoding": "utf8"}
    return url.set(drivername="postgresql+psycopg", query=query)


class _Connector:
    """A server that has answered before is probably restarting, and is waited for. One that never has is reported."""

    def __init__(self, patience: int) -> None:
        self._patience, self._has_answered = patience, False

    def connect(self, dialect: Dialect, _: object, arguments: Sequence[Any], options: Mapping[str, Any]) -> object:
        import psycopg

        deadline = time.monotonic() + self._patience
        while True:
            try:
                connection = dialect.connect(*arguments, **options)
            except psycopg.ProgrammingError:
                raise InputError("PULSE_DATABASE_URL has an option after ? that PostgreSQL does not know.") from None
            except psycopg.OperationalError:
                if not self._has_answered or time.monotonic() > deadline:
                    raise
                time.sleep(0.5)
            else:
                self._has_answered = True
                return connection


def _configure(patience: int, connection: "psycopg.Connection[Any]", _: object) -> None:
    from psycopg.abc import Buffer
    from psycopg.types.string import StrDumperUnknown

    class WithoutNul(StrDumperUnknown):
        """A step may print any byte, and this is the one that PostgreSQL's text cannot hold."""

        def dump(self, obj: str) -> Buffer | None:
            return super().dump(obj.replace("\0", "\N{REPLACEMENT CHARACTER}"))

    if connection.info.parameter_status("server_encoding") != "UTF8":
        connection.close()
        raise InputError("PULSE_DATABASE_URL: the database is not in UTF-8. Create it with ENCODING 'UTF8'.")
    connection.adapters.register_dumper(str, WithoutNul)
    wanted = _SERVER | {"lock_timeout": f"{patience}s"}
    connection.execute(";".join(f"SET {name} = '{value}'" for name, value in wanted.items()))
    connection.commit()


def _begin(connection: Connection) -> None:
    if connection.get_execution_options().get("writes"):
        # Not a snapshot, which would date from before the wait and so miss the last writer's work.
        start = f"SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock({_WRITERS_TURN})"
    else:
        start = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
    connection.exec_driver_sql(start)


def _keep_ids_growing(
    connection: Connection, statement: object, many: Sequence[Mapping[str, Any]], one: Mapping[str, Any], *_: object
) -> None:
    """A sequence takes no notice of rows that come with their own ids, as those of a restore do."""
    table = statement.table if isinstance(statement, Insert) else None
    if not isinstance(table, Table) or (column := table.autoincrement_column) is None:
        return
    if ids := [row[column.name] for row in many or [one] if row.get(column.name)]:
        sequence = "CAST(pg_get_serial_sequence(:table, :column) AS regclass)"
        advance = text(f"SELECT setval({sequence}, GREATEST(:highest, pg_sequence_last_value({sequence})))")
        connection.execute(advance, {"table": table.name, "column": column.name, "highest": max(ids)})


def _strict_json(value: object) -> str:
    """Python writes Infinity and NaN, which are not JSON. It reads 1e999 back as infinity."""
    spellings = {"Infinity": "1e999", "NaN": "null"}
    return _STRING_OR_CONSTANT.sub(lambda token: spellings.get(token[0], token[0]), json.dumps(value))
