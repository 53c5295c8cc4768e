"""Clearing up the files that killed processes have left, without waiting for their workflow's next run."""

from contextlib import suppress

from prefect_pulse.errors import PulseError
from prefect_pulse.ledger import changes, leases, whereabouts, workflows
from prefect_pulse.settings import home
from prefect_pulse.tasks import backup, files, versions
from prefect_pulse.tasks.sandbox.scratch import desks, remove_abandoned


def tidy_up() -> None:
    """Scratch copies go first, since the rest may need the room. What fails is tried again the next time."""
    for place in (home(), desks(), versions.journal()):
        remove_abandoned(place)
    for workflow_id in filter(whereabouts.is_here, backup.workflows_with_unfinished()):
        with suppress(PulseError):
            backup.clear_up_after(workflows.open_by_id(workflow_id))
    # Only its own home's journal has what a workflow's write is rolled back with.
    for workflow_id in filter(whereabouts.is_here, changes.workflows_with_unfinished()):
        if not (leases.live(leases.folder_lease(workflow_id)) or workflows.is_gone(workflow_id)):
            with suppress(PulseError), files.turn_on(workflow_id):
                pass  # Taking a turn rolls the write back.
