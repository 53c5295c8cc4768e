import inspect
import os
import signal
import sqlite3
import stat
from contextlib import closing, contextmanager

import httpx
import psutil
import pytest
from prefect.server.database.configurations import AioSqliteConfiguration

from prefect_pulse import clock
from prefect_pulse.deployments import embedded
from prefect_pulse.ledger import leases
from tests.waiting import eventually


def test_the_api_refuses_a_caller_with_no_password_another_site_and_another_host(shared_server):
    url, credentials = shared_server
    with httpx.Client(base_url=url) as client:
        login = tuple(credentials.split(":"))
        preflight = {"Origin": "http://127.0.0.1:1", "Access-Control-Request-Method": "POST"}

        assert client.post("/flow_runs/filter", auth=login).status_code == 200
        assert client.post("/flow_runs/filter").status_code == 401
        assert client.post("/flow_runs/filter", auth=login, headers={"Host": "example.org"}).status_code == 400
        assert "access-control-allow-origin" not in client.options("/flow_runs/filter", headers=preflight).headers
        assert client.get("/admin/settings", auth=login).json()["server"]["analytics_enabled"] is False


def test_prefect_still_begins_transactions_with_the_words_that_the_server_rewrites():
    source = inspect.getsource(AioSqliteConfiguration)

    assert 'f"BEGIN {mode}"' in source
    assert '"DEFERRED"' in source


def test_the_owners_profile_is_used_and_never_altered(make, spawn, shared_server, tmp_path, home):
    url, credentials = shared_server
    profile = (
        f'active = "mine"\n[profiles.mine]\nPREFECT_API_URL = "{url}"\nPREFECT_API_AUTH_STRING = "{credentials}"\n'
    )
    (tmp_path / ".prefect").mkdir()
    (tmp_path / ".prefect/profiles.toml").write_text(profile)
    variables = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT")}

    assert spawn("run", make().id, env=variables | {"HOME": str(tmp_path)}).wait() == 0

    assert not (home / "prefect/prefect.db").exists()
    assert [(it.name, it.read_text()) for it in (tmp_path / ".prefect").iterdir()] == [("profiles.toml", profile)]


def test_a_server_that_is_down_is_named_with_the_remedy(make, spawn, monkeypatch):
    monkeypatch.setenv("PREFECT_API_URL", "http://127.0.0.1:9/api")
    monkeypatch.setenv("PREFECT_CLIENT_MAX_RETRIES", "0")
    command = spawn("run", make().id)

    assert command.communicate()[0].startswith("The Prefect server at http://127.0.0.1:9/api cannot be reached. Start")
    assert command.returncode == 1


@pytest.mark.slow
def test_commands_share_one_server_that_is_replaced_when_killed_and_exits_when_idle(make, spawn, home, monkeypatch):
    monkeypatch.setenv("PULSE_SERVER_IDLE_SECONDS", "2")
    news = make([{"id": "wait", "run": "sleep 4"}])
    with embedded.in_use():
        first = psutil.Process(leases.live(embedded.SERVER_LEASE).pid)
        first.send_signal(signal.SIGKILL)
        first.wait()

    commands = [spawn("run", news.id) for _ in range(2)]
    second = eventually(lambda: leases.live(embedded.SERVER_LEASE))
    server = psutil.Process(second.pid)

    assert [command.wait() for command in commands] == [0, 0], "it stays up under a step that outlasts its patience"
    assert stat.S_IMODE((home / "prefect/password").stat().st_mode) == 0o600
    assert eventually(lambda: not server.is_running() or server.status() == psutil.STATUS_ZOMBIE)


@pytest.mark.slow
def test_the_server_deletes_old_flow_runs_with_their_logs_and_artifacts(home):
    @contextmanager
    def server():
        with httpx.Client(base_url=embedded.running_server(), auth=tuple(embedded.credentials().split(":"))) as api:
            process = psutil.Process(leases.live(embedded.SERVER_LEASE).pid)
            try:
                yield lambda path, body: api.post(path, json=body, timeout=60).raise_for_status()
            finally:
                process.kill()
                process.wait()

    def stored(database):
        tables = {"flow_run": "id", "log": "flow_run_id", "artifact": "flow_run_id"}
        return [database.execute(f"SELECT {column} FROM {table}").fetchall() for table, column in tables.items()]

    with server() as post:
        ended = {"flow_id": post("/flows/", {"name": "any"}).json()["id"], "state": {"type": "COMPLETED"}}
        old, recent = (post("/flow_runs/", ended).json()["id"] for _ in range(2))
        for run in (old, recent):
            line = {"name": "any", "level": 20, "message": "Done.", "timestamp": clock.now().isoformat()}
            post("/logs/", [line | {"flow_run_id": run}])
            post("/artifacts/", {"flow_run_id": run, "data": "A summary."})
    with closing(sqlite3.connect(home / "prefect/prefect.db", isolation_level=None, timeout=60)) as database:
        for run, days in ((old, 31), (recent, 29)):
            database.execute("UPDATE flow_run SET end_time = datetime('now', ?) WHERE id = ?", (f"-{days} days", run))

        with server():
            assert eventually(lambda: stored(database) == [[(recent,)]] * 3)
