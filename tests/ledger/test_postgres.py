"""What is particular to PostgreSQL. With --postgres, every other test runs on it too."""

import hashlib
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import pytest
import time_machine
from alembic import command
from sqlmodel import update

from benchmarks.history import add_history
from prefect_pulse import clock
from prefect_pulse.errors import Cancelled
from prefect_pulse.ledger import database, leases, marks, moving, news, sqlite, workflows
from prefect_pulse.ledger.migrations.upgrade import configuration
from prefect_pulse.ledger.tables import Lease
from prefect_pulse.tasks.liveness import stop_if_cancelled
from tests.archived import dump
from tests.postgres import PASSWORD, free_port
from tests.waiting import eventually

pytestmark = pytest.mark.slow


@pytest.fixture
def switch(postgres, monkeypatch):
    """The test starts on SQLite. Calling this names the new database."""
    monkeypatch.delenv("PULSE_DATABASE_URL")
    return lambda: monkeypatch.setenv("PULSE_DATABASE_URL", postgres)


def contents(file):
    database.open_ledger(file).dispose()  # Closing the last connection folds the log into the file.
    return hashlib.sha256(file.read_bytes()).hexdigest()


def test_a_moved_ledger_has_every_row_and_id_and_the_old_file_is_as_it_was(make, cli, switch, home):
    for name in ("news", "sales"):
        add_history(make(id=name, metrics=[{"id": "signups"}]), days=30)
    cli("status", "news")
    rows, last_news = sorted([*dump("news"), *dump("sales")]), news.last_id("sales")
    status, old = cli("status", "news", "--json").json, contents(home / "ledger.db")
    switch()

    assert f"Moved 2 workflows ({len(rows):,} rows)" in cli("move").out

    assert sorted([*dump("news"), *dump("sales")]) == rows
    assert cli("status", "news", "--json").json == status
    news.tell("news", "the move", "It is over.")
    assert news.last_id("news") == last_news + 1
    assert contents(home / "ledger.db") == old
    assert "was moved already, so it is out of date" in cli("move").err
    (home / "ledger.moved").unlink()
    again = cli("move")
    assert (again.code, "has a ledger already, with" in again.err) == (2, True)


def test_the_old_ledger_is_refused_after_a_move_until_its_marker_is_removed(make, cli, switch, home, monkeypatch):
    make()
    switch()
    cli("move")
    place = database.place_of(database.engine())
    monkeypatch.delenv("PULSE_DATABASE_URL")

    refused = cli("record", "news", "work", "--exit", "0")

    assert refused.code == 2
    assert all(it in refused.err for it in (place, "PULSE_DATABASE_URL", "ledger.moved"))
    assert PASSWORD not in refused.err + (home / "ledger.moved").read_text()
    (home / "ledger.moved").unlink()
    assert cli("record", "news", "work", "--exit", "0").code == 0


def test_a_ledger_from_an_older_pulse_moves_without_being_upgraded_in_place(cli, switch, home):
    with sqlite.engine(home / "ledger.db", 1).execution_options(writes=True).begin() as connection:
        command.upgrade(configuration(connection), "0001")
    switch()

    assert cli("move").code == 0

    with closing(sqlite3.connect(home / "ledger.db")) as old:
        assert old.execute("SELECT * FROM alembic_version").fetchall() == [("0001",)]


def test_a_ledger_that_is_in_use_does_not_move(make, cli, switch):
    make()
    leases.acquire("review/news")
    switch()

    assert "in use by process" in cli("move").err
    assert workflows.registered() == []


def test_a_write_during_the_move_undoes_it(make, cli, switch, home, monkeypatch):
    make()
    switch()
    copy = moving._copy

    def copy_while_a_command_writes(*arguments):
        with closing(sqlite3.connect(home / "ledger.db")) as old, old:
            old.execute("UPDATE pulse_workflow SET early_reason = early_reason || 'x'")
        return copy(*arguments)

    monkeypatch.setattr(moving, "_copy", copy_while_a_command_writes)

    assert "nothing was moved" in cli("move").err
    assert not (home / "ledger.moved").exists()
    assert workflows.registered() == []


@pytest.mark.parametrize(
    ("url", "said"),
    [
        ("postgresql://pulse:{password}@127.0.0.1:{closed}/pulse", "Connection refused"),
        ("postgresql://pulse@127.0.0.1:{closed}/pulse?password={password}", "Connection refused"),
        ("postgresql://pulse:{password}-not@127.0.0.1:{port}/postgres", "password authentication failed"),
        ("postgres://pulse:{password}@127.0.0.1:{port}/absent", '"absent" does not exist'),
        ("postgresql://pulse:{password}@127.0.0.1:{port}/postgres?{password}=1", "an option after ?"),
        ("postgresql://pulse:x@{password}@127.0.0.1:{port}/postgres", "write @ as %40"),
        ("postgresql://pulse:{password}/postgres", "must look like"),
        ("mysql://pulse:{password}@127.0.0.1:{closed}/pulse", "must look like"),
        ("{password}", "must look like"),
    ],
)
def test_a_wrong_url_is_explained_without_its_password(cli, cluster, monkeypatch, url, said):
    monkeypatch.setenv("PULSE_DATABASE_URL", url.format(password=PASSWORD, port=cluster.port, closed=free_port()))

    reply = cli("status")

    assert (reply.code > 0, said in reply.err, PASSWORD in reply.out + reply.err) == (True, True, False), reply


def test_a_database_that_could_not_hold_all_text_is_refused(cli, cluster, monkeypatch):
    monkeypatch.setenv("PULSE_DATABASE_URL", cluster.create("ENCODING 'LATIN1' TEMPLATE template0"))

    assert "not in UTF-8" in cli("status").err


def test_a_missing_driver_is_named(cli, cluster, monkeypatch):
    monkeypatch.setenv("PULSE_DATABASE_URL", cluster.url("unopened"))
    monkeypatch.setitem(sys.modules, "psycopg", None)

    assert "prefect-pulse[postgres]" in cli("status").err


def test_a_restart_of_the_database_is_waited_out_and_keeps_a_lease(postgres, make, cluster):
    make()
    with leases.held("review/news"), ThreadPoolExecutor(1) as other:
        cluster.stop()
        written = other.submit(marks.advance, "news", "during", "the restart")
        cluster.start()

        assert written.result()
        assert leases.acquire("review/news") is None
    assert marks.get("news", "during") == "the restart"


def test_a_transaction_cut_off_by_a_restart_is_lost_whole(postgres, make, cluster):
    make()

    def write_across_a_restart():
        with database.writing() as session:
            marks.advance("news", "first", "half")
            session.flush()
            cluster.stop(), cluster.start()
            marks.advance("news", "second", "half")

    with pytest.raises(database.Unavailable):
        write_across_a_restart()
    assert marks.under("news", "") == {}


def test_a_lease_that_ends_during_a_long_outage_is_let_go_afterwards(postgres, cluster, monkeypatch):
    monkeypatch.setattr(database, "PATIENCE_SECONDS", 0)
    monkeypatch.setattr(leases, "HEARTBEAT_SECONDS", 0.1)
    with leases.held("timer/news"):
        cluster.stop()
    cluster.start()

    assert eventually(lambda: leases.live("timer/news") is None)


def test_the_same_host_name_on_another_machine_is_not_taken_for_this_one(postgres, monkeypatch):
    leases.acquire("review/news")
    with database.writing() as session:
        session.exec(update(Lease).values(pid=2**22 + 1))  # No process here has it.
    assert leases.live("review/news") is None

    monkeypatch.setattr(leases, "_process_table", lambda: "another")

    assert leases.live("review/news")


def test_a_machine_that_was_cut_off_until_another_took_over_starts_nothing_more(postgres, monkeypatch):
    with leases.held("folder/news"):
        stop_if_cancelled()
        with monkeypatch.context() as elsewhere, time_machine.travel(clock.now() + leases.LIFETIME + timedelta(1)):
            elsewhere.setattr(leases, "_process_table", lambda: "another")
            theirs = leases.acquire("folder/news")

        with pytest.raises(Cancelled):
            stop_if_cancelled()
    assert leases.live("folder/news").holder == theirs
