"""Opening the ledger, and its transactions."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from pydantic import SecretStr
from sqlalchemy import Connection, Engine, event, inspect, text
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import OperationalError
from sqlmodel import Session

from prefect_pulse.errors import PulseError, Refused
from prefect_pulse.ledger import postgres, sqlite
from prefect_pulse.settings import home, settings
from prefect_pulse.wording import one_line

REVISION = "0003"
"""The newest migration. Knowing it here spares every command the import of Alembic."""

PATIENCE_SECONDS = 120
"""How long to wait for a turn to write, or for a database that is restarting."""

_current = threading.local()


class Unavailable(PulseError):
    """The database is away, full or stuck. The transaction under way is lost whole, and a later one may work."""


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
    """One snapshot, which never waits for a writer. Inside a transaction, it sees that transaction's writes."""
    if session := getattr(_current, "session", None):
        yield session
        return
    with Session(engine(), expire_on_commit=False) as session:
        yield session


def engine() -> Engine:
    return open_ledger(settings().database_url or _unless_moved(ledger_file()))


def moved_marker(file: Path) -> Path:
    """`pulse move` leaves it beside the old ledger. It says where the new one is."""
    return file.with_suffix(".moved")


def _unless_moved(file: Path) -> Path:
    """Two ledgers in one home would share no lease, and yet one journal and one place for scratch copies."""
    if (marker := moved_marker(file)).exists():
        raise Refused(
            f"The ledger {file} was moved to {one_line(marker.read_text(errors='replace'), 200)}, and "
            "PULSE_DATABASE_URL is not set here. Set it. To go back to the ledger as it was before the move, "
            f'read "Going back" in docs/scale-out.md, then delete {marker}.'
        )
    return file


def ledger_file() -> Path:
    return home() / "ledger.db"


def is_shared() -> bool:
    """Whether other machines may be using this ledger too."""
    return settings().database_url is not None


def place_of(database: Engine) -> str:
    """Where a ledger is, in words that hold no password."""
    url = database.url
    if database.name == "sqlite":
        return str(url.database)
    return f"postgresql://{url.host or ''}{f':{url.port}' if url.port else ''}/{url.database or ''}"


@cache
def open_ledger(address: Path | SecretStr) -> Engine:
    if isinstance(address, Path):
        database = sqlite.engine(address, PATIENCE_SECONDS)
    else:
        database = postgres.engine(address, PATIENCE_SECONDS)
    event.listen(database, "handle_error", lambda context: _explain(database, context))
    with database.connect() as connection:
        stored = _stored_revision(connection)
    if stored and not re.fullmatch(r"\d{4}", stored):
        raise PulseError(f"{place_of(database)} belongs to another program. Give Pulse a database of its own.")
    if stored and stored > REVISION:
        raise PulseError(f"{place_of(database)} was written by a newer Pulse. Upgrade Pulse to open it.")
    if stored != REVISION:
        from prefect_pulse.ledger.migrations.upgrade import upgrade

        with database.execution_options(writes=True).begin() as connection:
            upgrade(connection)
    return database


def _stored_revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    return revision


def _explain(database: Engine, context: ExceptionContext) -> Unavailable | None:
    error = context.original_exception
    if sqlite.is_damage(error):
        return Unavailable(
            f"The ledger at {place_of(database)} is damaged. Stop Pulse, move that file and its -wal and -shm files "
            "away, and run pulse restore on each workflow's latest backup."
        )
    is_trouble = isinstance(context.sqlalchemy_exception, OperationalError) or postgres.is_refusal(error)
    if context.is_pre_ping or not is_trouble:  # After a failed ping, the pool connects again by itself.
        return None
    remedy = "Check PULSE_DATABASE_URL, and that the server is up." if database.name != "sqlite" else "Check its disk."
    cause = one_line(str(error).partition("\n")[0], 300).rstrip(".")
    return Unavailable(f"The ledger at {place_of(database)} cannot be used: {cause}. {remedy}")
