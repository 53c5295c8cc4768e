"""What a released Pulse stored still opens, and still works.

released/REVISION/ has a workflow's folder and the rows of its backup, as the release with those tables left them.
"""

import json
import shutil
from pathlib import Path

import pytest
from alembic import command
from sqlalchemy import MetaData

from prefect_pulse.ledger import archive, database, postgres, sqlite, triage, workflows
from prefect_pulse.ledger.migrations.upgrade import configuration
from prefect_pulse.ledger.restoring import take_in
from prefect_pulse.settings import settings
from tests.archived import dump

RELEASED = Path(__file__).with_name("released")


def its_questions_and_issues_are_open(folder, pulse):
    seen = pulse("status", folder, "--json").json
    assert [it["options"] for it in seen["needs_you"]] == [["reviewed", "later"], ["confirm", "clarify"]]
    assert [it["step"] for it in seen["issues"]["open"]] == ["send", "collect"]
    assert [it.step for it in triage.for_a_model("news", workflows.open_by_id("news").plan)] == ["collect"]


def its_repair_can_be_kept_and_its_proposal_approved(folder, pulse):
    assert [it["title"] for it in pulse("status", folder, "--json").json["needs_you"]] == ["Wait less?"]
    assert pulse("keep", "f1").code == pulse("answer", "d1", "approve").code == 0
    assert 'else item["cost"]' in (folder / "collect.py").read_text()
    assert (folder / "wait.sh").read_text() == "sleep 20\n"


STILL_WORKS = {"0001": its_questions_and_issues_are_open, "0002": its_repair_can_be_kept_and_its_proposal_approved}
pytestmark = pytest.mark.parametrize("revision", sorted(path.name for path in RELEASED.iterdir()))


@pytest.fixture
def folder(revision, tmp_path):
    return shutil.copytree(RELEASED / revision / "news", tmp_path / "news")


@pytest.fixture
def lines(revision):
    return (RELEASED / revision / "ledger.jsonl").read_bytes().splitlines()


def test_a_released_ledger_is_migrated_with_every_value_as_it_was(revision, lines, folder, pulse, tmp_path):
    url, tables, history = settings().database_url, MetaData(), archive.History("news", lines, tmp_path)
    old = postgres.engine(url, 10) if url else sqlite.engine(database.ledger_file(), 10)
    with old.execution_options(writes=True).begin() as connection:
        command.upgrade(configuration(connection), revision)
        tables.reflect(connection)
        for model in archive.TABLES:
            table = tables.tables.get(model.__tablename__)
            for row in history.rows(model):
                connection.execute(table.insert(), {name: row[name] for name in table.c.keys()})  # noqa: SIM118
    old.dispose()

    stored, migrated = list(map(json.loads, lines)), list(map(json.loads, dump("news")))

    assert len(stored) == len(migrated)
    assert [
        row for table, row in stored if not any(table == it[0] and row.items() <= it[1].items() for it in migrated)
    ] == []
    STILL_WORKS[revision](folder, pulse)


def test_a_released_backup_is_restored(revision, lines, folder, pulse, tmp_path):
    assert take_in(archive.History("news", lines, tmp_path), folder) == "restored"
    STILL_WORKS[revision](folder, pulse)
