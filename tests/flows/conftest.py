import pytest

from prefect_pulse.ledger import workflows
from prefect_pulse.tasks.inspection import inspect
from prefect_pulse.tasks.sandbox.isolation import why_unavailable
from tests.flows.broken import FILES, Feed


@pytest.fixture
def feed():
    if no_sandbox := why_unavailable():
        pytest.skip(no_sandbox)
    feed = Feed()
    yield feed
    feed.server.shutdown()
    feed.server.server_close()


@pytest.fixture
def broken(make, pulse, feed):
    """A workflow that ran well, until its feed renamed a field and the next run failed."""

    def build(*steps, files=(), **config):
        workflow = make(steps or [feed.step("collect")], files=FILES | dict(files), **config)
        workflows.mark_reviewed(workflow.id, inspect(workflow).marks)
        assert pulse("run", workflow.id).code == 0
        feed.key, feed.posted = "cost", []
        pulse("run", workflow.id)
        return workflow

    return build
