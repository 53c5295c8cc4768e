import math
import random
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlmodel import insert, select

from prefect_pulse.errors import InputError
from prefect_pulse.ledger import database, marks, news, observations, workflows
from prefect_pulse.ledger.migrations.upgrade import configuration
from prefect_pulse.ledger.tables import Event, News, Registration
from prefect_pulse.metrics.observation import Observation

VALUES_KEY = "pk_pulse_observation"


def test_a_migrated_ledger_equals_the_tables():
    with database.engine().connect() as connection:
        # Alembic compares no primary keys, but on PostgreSQL that of the values is an index.
        context = MigrationContext.configure(connection, opts={"include_name": lambda name, *_: name != VALUES_KEY})
        assert compare_metadata(context, Registration.metadata) == []
        assert ScriptDirectory.from_config(configuration(connection)).get_current_head() == database.REVISION


@pytest.mark.slow
def test_several_commands_can_create_the_ledger_at_once(spawn):
    commands = [spawn("status") for _ in range(4)]

    assert [command.wait() for command in commands] == [0] * 4


def test_only_its_owner_may_enter_the_ledgers_folder(home):
    home.chmod(0o755)

    assert stat.S_IMODE(database.ledger_file().parent.stat().st_mode) == 0o700


@pytest.mark.parametrize(("revision", "said"), [("9999", "a newer Pulse"), ("9e83011d1f2a", "another program")])
def test_a_ledger_from_a_newer_pulse_or_prefects_own_database_is_left_alone(cli, revision, said):
    with database.writing() as session:
        session.connection().exec_driver_sql(f"UPDATE alembic_version SET version_num = '{revision}'")
    database.open_ledger.cache_clear()

    assert said in cli("status").err


def test_a_reading_block_is_one_snapshot_and_waits_for_no_writer(make):
    make()
    with ThreadPoolExecutor(1) as other:
        with database.reading() as session:
            assert session.exec(select(Registration.forgotten)).one() is False
            other.submit(workflows.forget, "news").result()
            assert session.exec(select(Registration.forgotten)).one() is False
        with database.writing() as session:
            workflows.forget("news", forgotten=False)
            session.flush()
            assert other.submit(workflows.registered).result() == []


def test_writers_take_turns_and_each_sees_the_last_ones_work(make):
    make()

    def add_one(_):
        with database.writing():
            marks.advance("news", "count", str(int(marks.get("news", "count") or 0) + 1))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add_one, range(40)))

    assert marks.get("news", "count") == "40"


def test_ids_only_grow_after_rows_come_in_with_their_own(make):
    make()
    for own_id, subject, expected in ((500, "first", 501), (7, "second", 502)):
        with database.writing() as session:
            row = {"id": own_id, "workflow_id": "news", "subject": str(own_id), "text": ""}
            session.connection().execute(insert(News), [row])
        news.tell("news", subject, "")
        assert news.last_id("news") == expected


def test_any_text_number_and_time_can_be_stored(make):
    metric = make(metrics=[{"id": "visits"}]).config.metrics[0]
    value = Observation(date(2026, 5, 1), 3, (("page", random.Random(0).randbytes(10_000).hex()),))
    payload = {"text": 'a\0b "NaN" \ud83d', "low": -math.inf}
    at = datetime(2026, 5, 1, 9, 30, 0, 7, tzinfo=ZoneInfo("America/Lima"))

    observations.replace_days("news", metric, [value])
    marks.advance("news", "a\0b", "c\0d")
    with database.writing() as session:
        session.add(Event(workflow_id="news", name="odd", payload=payload, at=at))

    assert observations.history("news", "visits") == [value]
    assert marks.get("news", "a\0b") in ("c\0d", "c\N{REPLACEMENT CHARACTER}d")
    with database.reading() as session:
        event = session.exec(select(Event)).one()
    assert (event.payload, event.at, event.at.tzinfo) == (payload, at, UTC)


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
