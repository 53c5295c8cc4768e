import os
import signal
from uuid import uuid4

import pytest

from prefect_pulse.tasks.prefect_api import flow_runs, named
from tests.waiting import eventually


@pytest.fixture
def name():
    """A workflow id of this test's own, since deployments outlive a test on the shared server."""
    return f"news-{uuid4().hex[:8]}"


@pytest.fixture
def serve(spawn, prefect, monkeypatch):
    """Starts `pulse serve`, and returns once it is serving. Reconcile runs once, unless `every` asks for more."""
    started = []

    def start(every=3600):
        monkeypatch.setenv("PULSE_RECONCILE_SECONDS", str(every))
        started.append(service := spawn("serve", start_new_session=True))
        service.said = ""
        while "Serving" not in service.said:
            service.said += (line := service.stdout.readline())
            assert line, service.said
        return service

    yield start
    for service in (service for service in started if service.poll() is None):
        os.killpg(service.pid, signal.SIGKILL)


class Deployments:
    """What Prefect holds for one workflow."""

    def __init__(self, client, name):
        self._client, self._name = client, name

    def __getitem__(self, flow):
        return eventually(lambda: named(self._client, f"pulse-{flow}/{self._name}"))

    def runs(self, flow, *states):
        found = flow_runs(self._client, deployment_id={"any_": [self[flow].id]})
        return [run for run in found if not states or run.state_name in states]

    def next_time(self, flow):
        return next((run.expected_start_time for run in self.runs(flow, "Scheduled", "Late")), None)


@pytest.fixture
def deployed(prefect, name):
    return Deployments(prefect, name)
