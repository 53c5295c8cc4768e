"""A workflow's rows, as a backup holds them."""

from prefect_pulse.ledger import archive


def dump(workflow_id):
    with archive.snapshot(workflow_id) as lines:
        return list(lines)
