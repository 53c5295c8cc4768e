"""What a released Pulse stored still opens. released/REVISION.jsonl holds the rows of a backup that it wrote."""

import json
import shutil
from pathlib import Path

import pytest
from alembic import command
from sqlalchemy import MetaData

from prefect_pulse.ledger import archive, database, postgres, sqlite, triage, workflows
from prefect_pulse.ledger.migrations.upgrade import configuration
from prefect_pulse.settings import settings

RELEASED = Path(__file__).with_name("released")
each_release = pytest.mark.parametrize("rows", sorted(RELEASED.glob("*.jsonl")), ids=lambda path: path.stem)


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(RELEASED / "news", tmp_path / "news")


def history_in(rows):
    return archive.read("news", rows.read_bytes().splitlines())


def assert_is_usable(folder, cli):
    seen = cli("status", folder, "--json").json
    assert [it["options"] for it in seen["needs_you"]] == [["reviewed", "later"], ["confirm", "clarify"]]
    assert [it["step"] for it in seen["issues"]["open"]] == ["send", "collect"]
    assert [it.step for it in triage.for_a_model("news", workflows.open_by_id("news").plan)] == ["collect"]


@each_release
def test_a_released_ledger_is_migrated_with_every_value_as_it_was(rows, folder, cli):
    url, tables = settings().database_url, MetaData()
    old = postgres.engine(url, 10) if url else sqlite.engine(database.ledger_file(), 10)
    with old.execution_options(writes=True).begin() as connection:
        command.upgrade(configuration(connection), rows.stem)
        tables.reflect(connection)
        for model, values in history_in(rows).rows.items():
            table = tables.tables.get(model.__tablename__)
            for row in values:
                connection.execute(table.insert(), {name: row[name] for name in table.c.keys()})  # noqa: SIM118
    old.dispose()

    stored, migrated = (
        list(map(json.loads, lines)) for lines in (rows.read_bytes().splitlines(), archive.dump("news"))
    )

    assert len(stored) == len(migrated)
    assert [
        row for table, row in stored if not any(table == it[0] and row.items() <= it[1].items() for it in migrated)
    ] == []
    assert_is_usable(folder, cli)


@each_release
def test_a_released_backup_is_restored(rows, folder, cli):
    assert archive.take_in(history_in(rows), folder) == "restored"
    assert_is_usable(folder, cli)
