"""Every test has a ledger of its own and a clean environment. Those that run flows share one real Prefect server."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import pytest

# Before Prefect is imported, so that neither it nor any child process sees the settings or keys of whoever runs this.
_KEPT = re.compile(r"PATH|LANG|LC_\w+|TMPDIR|OPENBLAS_\w+|PULSE_TEST_DATA|PYTEST_\w+|COVERAGE_\w+")
OUTER_ENVIRONMENT = dict(os.environ)
_SUITE = Path(tempfile.mkdtemp(prefix="pulse-tests-"))
os.environ.clear()
os.environ.update({name: value for name, value in OUTER_ENVIRONMENT.items() if _KEPT.fullmatch(name)})
os.environ.update(HOME=str(_SUITE), TZ="UTC", PULSE_HOME=str(_SUITE / "home"), PREFECT_HOME=str(_SUITE / "client"))
os.environ.update(PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL="CRITICAL")

from prefect_pulse.app.cli.main import main  # noqa: E402
from prefect_pulse.deployments import embedded  # noqa: E402
from prefect_pulse.ledger import leases, workflows  # noqa: E402
from tests.scripted_model import ScriptedModel  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--postgres", action="store_true", help="keep each test's ledger on a throwaway PostgreSQL")


def pytest_unconfigure():
    shutil.rmtree(_SUITE, ignore_errors=True)


@pytest.fixture(scope="session")
def outer_environment():
    """For a test that installs packages, and so needs the caller's package settings."""
    return {name: value for name, value in OUTER_ENVIRONMENT.items() if not re.search("KEY|TOKEN|PULSE|PREFECT", name)}


@pytest.fixture(autouse=True)
def home(request, tmp_path_factory, monkeypatch):
    if request.config.getoption("--postgres"):
        request.getfixturevalue("a_database_for_each_home")
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("PULSE_HOME", str(folder))
    return folder


@pytest.fixture
def a_database_for_each_home(cluster, monkeypatch):
    """A test that moves to another PULSE_HOME means another machine, with another ledger."""
    urls, setenv = defaultdict(cluster.create), pytest.MonkeyPatch.setenv

    def set_both(patch, name, value, prepend=None):
        setenv(patch, name, value, prepend)
        if name == "PULSE_HOME":
            setenv(patch, "PULSE_DATABASE_URL", urls[value])

    monkeypatch.setattr(pytest.MonkeyPatch, "setenv", set_both)
    yield
    for url in urls.values():
        cluster.drop(url)


@pytest.fixture(scope="session")
def cluster():
    from tests.postgres import Cluster

    with Cluster() as running:
        yield running


@pytest.fixture
def postgres(cluster, monkeypatch):
    """Puts this test's ledger in a new PostgreSQL database, and gives its URL."""
    monkeypatch.setenv("PULSE_DATABASE_URL", url := cluster.create())
    yield url
    cluster.drop(url)


@pytest.fixture(scope="session")
def shared_server():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PULSE_HOME", str(_SUITE / "home"))
        patch.setenv("PULSE_SERVER_IDLE_SECONDS", "900")
        patch.delenv("PULSE_DATABASE_URL", raising=False)
        url = embedded.running_server()
        pid, credentials = leases.live(embedded.SERVER_LEASE).pid, embedded.credentials()
    yield url, credentials
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    # Otherwise they would go on trying to send their last lines to a server that has gone.
    APILogWorker.drain_all()
    EventsWorker.drain_all()
    os.kill(pid, signal.SIGKILL)


@pytest.fixture
def prefect(shared_server, monkeypatch):
    """A client of the shared server, which this process and its children take for the owner's own."""
    from prefect.client.orchestration import get_client
    from prefect.settings import temporary_settings

    url, credentials = shared_server
    monkeypatch.setenv("PREFECT_API_URL", url)
    monkeypatch.setenv("PREFECT_API_AUTH_STRING", credentials)
    with temporary_settings({"api.url": url, "api.auth_string": credentials}), get_client(sync_client=True) as client:
        yield client


@dataclass
class Reply:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """Runs the command line in this process. For commands that start no flow."""

    def run(*arguments):
        capsys.readouterr()
        code = main([str(argument) for argument in arguments])
        return Reply(code, *capsys.readouterr())

    return run


@pytest.fixture
def pulse(cli, prefect):
    """The command line, with a Prefect server."""
    return cli


@pytest.fixture
def spawn():
    """Starts the command line as a process of its own, and kills it if it outlives the test."""
    started = []

    def start(*arguments, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True} | options
        started.append(subprocess.Popen([Path(sys.executable).with_name("pulse"), *map(str, arguments)], **options))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


@pytest.fixture
def make(tmp_path):
    """Writes a workflow and registers it: make(steps, files={path: text}, routes=..., soul=..., any other setting)."""

    def write(steps=({"id": "work", "run": "true", "effects": "none"},), *, files=(), routes=(), soul="", **config):
        config = {"id": "news"} | config
        folder = tmp_path / config["id"]
        plan = {"steps": list(steps), "routes": dict(routes)}
        owned = {
            "workflow.json": json.dumps(config, indent=2),
            "plan.json": json.dumps(plan, indent=2),
            "soul.md": soul,
        }
        for name, text in (owned | dict(files)).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        return workflows.open_workflow(str(folder))

    return write


@pytest.fixture
def model(monkeypatch):
    """A scripted model on a loopback endpoint, set as PULSE_MODEL. It has no known price."""
    with ScriptedModel() as scripted:
        monkeypatch.setenv("PULSE_MODEL", "openai-chat:scripted")
        monkeypatch.setenv("OPENAI_BASE_URL", scripted.url)
        monkeypatch.setenv("OPENAI_API_KEY", scripted.key)
        yield scripted
