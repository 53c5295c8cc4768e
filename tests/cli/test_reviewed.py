from prefect_pulse.deployments import embedded
from prefect_pulse.ledger import leases, workflows


def test_marking_a_step_reviewed_starts_no_server(make, spawn):
    make()

    assert spawn("reviewed", "news", "work").wait() == 0

    assert list(workflows.registration("news").reviewed) == ["work"]
    assert leases.live(embedded.SERVER_LEASE) is None
