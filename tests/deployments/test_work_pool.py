"""Stock process workers on a stock Prefect server, with its database and the ledger on PostgreSQL."""

import os
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path

import httpx
import psutil
import pytest
from prefect.client.schemas.actions import WorkPoolCreate

from prefect_pulse import clock
from prefect_pulse.deployments.reconcile import register
from prefect_pulse.ledger import charges, feedback, leases, passes, runs, timer, workflows
from prefect_pulse.ledger.tables import Change, Pass
from prefect_pulse.tasks.prefect_api import has_ended, with_subflows
from tests.deployments.conftest import Deployments
from tests.deployments.test_serve import FAILS, ended, overdue, rows
from tests.postgres import PASSWORD, free_port
from tests.scripted_model import call, finish
from tests.tasks.test_notify import Webhook, serving
from tests.waiting import eventually

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("postgres")]

PREFECT = Path(sys.executable).with_name("prefect")


@contextmanager
def running(*arguments, **variables):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([PREFECT, *map(str, arguments)], env=os.environ | variables, **quiet) as process:
        try:
            yield process
        finally:
            kill_with_its_runs(process)


def kill_with_its_runs(process):
    if process.poll() is None:
        for member in [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                member.send_signal(signal.SIGKILL)
        process.wait()


@pytest.fixture(scope="module")
def shared_server(cluster, tmp_path_factory):
    """Takes the place of the embedded server in every fixture."""
    port, credentials = free_port(), "owner:secret"
    url = f"http://127.0.0.1:{port}/api"

    def is_up():
        with suppress(httpx.TransportError):
            return httpx.get(f"{url}/health").is_success

    with running(
        *("server", "start", "--port", port, "--no-ui"),
        PREFECT_HOME=str(tmp_path_factory.mktemp("server")),
        PREFECT_SERVER_DATABASE_CONNECTION_URL=cluster.create().replace("postgresql", "postgresql+asyncpg", 1),
        PREFECT_SERVER_API_AUTH_STRING=credentials,
        PREFECT_SERVER_ANALYTICS_ENABLED="false",
    ):
        eventually(is_up)
        yield url, credentials
        from prefect.events.worker import EventsWorker
        from prefect.logging.handlers import APILogWorker

        APILogWorker.drain_all()
        EventsWorker.drain_all()


@contextmanager
def worker(pool, **variables):
    """With one slot, so that two things at once need both workers."""
    options = ("--pool", pool, "-q", "pulse-runs", "-q", "pulse-reviews", "--prefetch-seconds", 0, "--limit", 1)
    with running("worker", "start", *options, PREFECT_WORKER_QUERY_SECONDS="1", **variables) as process:
        yield process


class Witness:
    """Notes which worker each review ran under, from the process that holds its lease."""

    def __init__(self, *workers):
        self._workers = {process.pid: process for process in workers}

    def worker_of(self, workflow_id):
        holder = psutil.Process(leases.live(leases.review_lease(workflow_id)).pid)
        return next(self._workers[it.pid] for it in holder.parents() if it.pid in self._workers)


def test_two_workers_run_each_due_pass_once_and_share_the_fix_run_limit_and_the_budget(
    make, cli, serve, prefect, model, name
):
    first, second = (make(id=f"{name}-{number}") for number in (1, 2))
    thrifty = make(id=f"{name}-thrifty", pulse={"budget": {"per_month_requests": 3}})
    failing = make([FAILS], id=f"{name}-failing")
    overdue(first), overdue(second)
    assert "prefect worker start --pool" in cli("deploy", "--pool", name).out
    of = {it.id: Deployments(prefect, it.id) for it in (first, second, thrifty, failing)}
    assert PASSWORD not in of[first.id]["pass"].model_dump_json()
    prefect.create_flow_run_from_deployment(of[first.id]["pass"].id, parameters={"automatic": True})  # A second copy.
    used = set()
    both_thinking = threading.Barrier(2, lambda: used.update(map(witness.worker_of, (first.id, second.id))), 120)
    model.will(lambda: (both_thinking.wait(), [finish()])[1])
    serve(every=2)

    def start_twice(deployment):
        started = [prefect.create_flow_run_from_deployment(deployment.id) for _ in range(2)]
        eventually(lambda: all(has_ended(prefect.read_flow_run(run.id)) for run in started))
        return sorted(prefect.read_flow_run(run.id).state_name for run in started)

    with worker(name) as one, worker(name) as other:
        witness = Witness(one, other)
        eventually(lambda: len(rows(Pass)) == 2)
        eventually(lambda: len(ended()) == 2 and of[first.id].runs("pass", "Skipped"))
        assert sorted((it.workflow_id, it.status) for it in rows(Pass)) == [
            (first.id, "completed"),
            (second.id, "completed"),
        ]
        assert used == {one, other}

        model.requests.clear()
        model.will([call("list_files")])  # It never finishes, so only the budget stops it.
        assert start_twice(of[thrifty.id]["pass"]) == ["Partial", "Partial"]
        assert len(model.requests) == charges.this_month(thrifty).requests == 3

        model.will([finish()])
        cli("record", failing.id, "fetch", "--exit", "1")
        [fixed] = eventually(lambda: ended("fix"))  # by its trigger
        cli("record", failing.id, "fetch", "--exit", "1")
        assert start_twice(of[failing.id]["fix"]) == ["Deferred", "Deferred"]
        [booked] = of[failing.id].runs("fix", "Scheduled")
        assert (booked.expected_start_time, booked.work_pool_name) == (fixed.started_at + timedelta(hours=3), name)
        assert len(rows(Pass, kind="fix")) == 1


def test_killing_a_worker_in_a_pass_loses_nothing(make, cli, serve, prefect, deployed, model, name):
    news = make([{"id": "count", "run": "echo x >> counted", "effects": "none"}], id=name)
    feedback.give(name, "Write more about testing.")
    overdue(news)
    cli("deploy", "--pool", name)
    serve(every=2)

    with worker(name) as one, worker(name) as other:
        model.will(lambda: kill_with_its_runs(Witness(one, other).worker_of(name)) or "Too late.")
        [killed] = eventually(ended)
        family = lambda: list(with_subflows(prefect, prefect.read_flow_run(killed.flow_run_id)))  # noqa: E731
        eventually(lambda: all(map(has_ended, family())))
        assert (killed.status, family()[-1].state_name) == ("failed", "Crashed")
        at = timer.next_pulse(name, workflows.pulse_block(name).schedule).at
        eventually(lambda: deployed.next_time("pass") == at > clock.now())

        model.will([finish()])
        assert (cli("run", name).code, cli("now", name).code) == (0, 0)

    assert "Write more about testing." in model.brief, "what the killed pass had to read is read by the next"
    assert (news.folder / "counted").read_text() == "x\n"
    for flow_run_id in (runs.last(name).flow_run_id, passes.last(name).flow_run_id):
        assert prefect.read_flow_run(flow_run_id).work_pool_name == name, "the other worker took it"


def test_a_worker_under_another_home_keeps_undo_and_backups_and_leaves_the_timer_and_notices_to_the_service(
    make, cli, serve, deployed, model, name, home, tmp_path, monkeypatch
):
    news, other = make(id=name), tmp_path / "other-home"
    feedback.give(name, "Write more about testing.")
    cli("deploy", "--pool", name)
    model.will([call("write_work", path="pulse/work/a.md", content=text) for text in ("First", "Second")], [finish()])

    with serving(Webhook) as heard, serving(Webhook) as from_the_worker:
        monkeypatch.setenv("PULSE_NOTIFY", heard.url)
        serve(every=2)
        with worker(name, PULSE_HOME=str(other), PULSE_NOTIFY=from_the_worker.url):
            eventually(lambda: deployed["pass"].status == deployed["run"].status == "READY")
            assert (cli("run", name).code, cli("now", name).code) == (0, 0)
        at = timer.next_pulse(name, workflows.pulse_block(name).schedule).at
        eventually(lambda: deployed.next_time("pass") == at)
        eventually(lambda: any(f"It was {other} on" in body for _, body in heard.got))
    assert from_the_worker.got == []

    assert [len(list(it.glob(f"backups/{name}/*.tar.gz"))) for it in (home, other)] == [0, 1]
    change = max(rows(Change), key=lambda row: row.id).ref
    assert "earlier version of that file is not" in cli("undo", change).err
    shutil.copytree(other / "journal", home / "journal", dirs_exist_ok=True)
    assert cli("undo", change).code == 0
    assert (news.folder / "pulse/work/a.md").read_text() == "First"


def test_with_no_worker_a_command_runs_its_flow_and_leaving_the_pool_takes_waiting_runs_along(
    make, cli, serve, prefect, deployed, name
):
    news = make([{"id": "count", "run": "echo x >> counted", "effects": "none"}], id=name)
    cli("deploy", name, "--pool", name)
    serve()
    prefect.create_flow_run_from_deployment(deployed["run"].id)

    assert "Nothing has taken it" in cli("run", name).err
    assert (news.folder / "counted").read_text() == "x\n"

    assert cli("deploy", "--leave").code == 0
    eventually(lambda: deployed.runs("run", "Completed"))
    assert (news.folder / "counted").read_text() == "x\nx\n"
    assert {run.work_pool_name for run in deployed.runs("pass", "Scheduled")} == {None}


def test_a_workflow_stays_in_its_pool_when_a_new_pulse_registers_it_again(make, cli, prefect, deployed, name):
    make(id=name)
    cli("deploy", "--pool", name, "--queue", "berlin")
    prefect.request("PATCH", "/deployments/{id}", path_params={"id": deployed["pass"].id}, json={"version": "older"})

    register(name)

    assert deployed["pass"].version != "older"
    assert [deployed[flow].work_queue_name for flow in ("pass", "run")] == ["berlin-reviews", "berlin-runs"]
    assert deployed["pass"].work_pool_name == name


def test_a_pool_that_has_no_folders_or_a_wrong_name_is_refused(make, cli, prefect, name):
    make(id=name)
    prefect.create_work_pool(WorkPoolCreate(name=name, type="kubernetes"))

    assert "name a process pool" in cli("deploy", "--pool", name).err
    assert "will not do" in cli("deploy", "--pool", "a/b").err
    assert "either --pool NAME or --leave" in cli("deploy").err
