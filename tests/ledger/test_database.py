import sqlite3
import stat
import subprocess
import sys

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from prefect_pulse.errors import InputError
from prefect_pulse.ledger import database, workflows
from prefect_pulse.ledger.migrations.upgrade import configuration
from prefect_pulse.ledger.tables import Registration


def test_a_migrated_ledger_equals_the_tables():
    with database.engine().connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Registration.metadata) == []
        assert ScriptDirectory.from_config(configuration(connection)).get_current_head() == database.REVISION


def test_several_commands_can_create_the_ledger_at_once(spawn, home):
    home.chmod(0o755)
    commands = [spawn("status") for _ in range(4)]

    assert [command.wait() for command in commands] == [0] * 4
    assert stat.S_IMODE(home.stat().st_mode) == 0o700


def test_a_ledger_from_a_newer_pulse_is_left_alone(cli, home):
    with sqlite3.connect(home / "ledger.db") as newer:
        newer.execute("CREATE TABLE alembic_version AS SELECT '9999' AS version_num")

    assert "written by a newer Pulse" in cli("status").err


def test_status_loads_no_heavy_library(make):
    script = "import sys; from prefect_pulse.app.cli.main import main; main(['status', 'news']); print(*sys.modules)"
    make(metrics=[{"id": "signups"}])

    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()

    assert "sqlmodel" in loaded
    assert {"prefect", "alembic", "numpy", "pydantic_ai", "httpx", "dateparser"}.isdisjoint(loaded)


def test_a_moved_folder_keeps_its_history_and_a_copy_cannot_take_it(make, tmp_path):
    moved = make().folder.rename(tmp_path / "moved")

    assert workflows.open_workflow(str(moved)).id == "news"
    with pytest.raises(InputError, match=f'the id "news" belongs to the workflow in {moved}'):
        make()
