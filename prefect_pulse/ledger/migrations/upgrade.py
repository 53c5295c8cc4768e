from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import Connection, inspect


def configuration(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    return config


def upgrade(connection: Connection) -> None:
    """Runs inside the caller's transaction, so a ledger is migrated once, and wholly or not at all."""
    command.upgrade(configuration(connection), "head")
    if connection.dialect.name == "postgresql":
        _key_values_by_digest(connection)


def _key_values_by_digest(connection: Connection) -> None:
    """PostgreSQL indexes at most 2.7 kB a row. Pulse's own keys are short, but a label is whatever an export holds."""
    if key := inspect(connection).get_pk_constraint("pulse_observation")["name"]:
        connection.exec_driver_sql(
            f"ALTER TABLE pulse_observation DROP CONSTRAINT {key}, REPLICA IDENTITY FULL;"
            f"CREATE UNIQUE INDEX {key} ON pulse_observation (workflow_id, metric, day, md5(labels))"
        )
