import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import time_machine
from sqlmodel import update

from prefect_pulse import clock
from prefect_pulse.ledger import leases
from prefect_pulse.ledger.database import writing
from prefect_pulse.ledger.tables import Lease
from tests.waiting import eventually


def test_only_one_of_many_gets_a_lease():
    leases.all_live()
    with ThreadPoolExecutor(8) as pool:
        holders = list(pool.map(leases.acquire, ["folder/news"] * 8))

    assert len(list(filter(None, holders))) == 1


def test_a_lease_held_on_another_machine_lasts_until_it_expires():
    leases.acquire("review/news")
    with writing() as session:
        session.exec(update(Lease).values(host="elsewhere"))

    assert leases.acquire("review/news") is None
    with time_machine.travel(clock.now() + leases.LIFETIME + timedelta(seconds=1)):
        assert leases.acquire("review/news")


def test_a_lease_outlasts_a_sleep_of_its_machine_and_not_the_death_of_its_holder():
    script = "from prefect_pulse.ledger import leases; print(leases.acquire('review/news'), flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        with time_machine.travel(clock.now() + timedelta(hours=8)):
            assert leases.acquire("review/news") is None
        holder.kill()

    assert leases.acquire("review/news")


def test_the_heartbeat_renews_a_lease(monkeypatch):
    monkeypatch.setattr(leases, "HEARTBEAT_SECONDS", 0.01)
    with leases.held("review/news"):
        first = leases.live("review/news").expires_at
        assert eventually(lambda: leases.live("review/news").expires_at > first)

    assert leases.live("review/news") is None
