"""What follows a normal run in the basic mode, with no model: notify, publish and back up."""

from collections.abc import Iterator
from contextlib import contextmanager

from prefect_pulse.errors import PulseError
from prefect_pulse.ledger import health, outbox, runs
from prefect_pulse.ledger.tables import Run
from prefect_pulse.tasks import files
from prefect_pulse.tasks.backup import back_up
from prefect_pulse.tasks.publish import publish
from prefect_pulse.workflow.folder import Workflow


def follow(workflow: Workflow, run: Run) -> None:
    """Nothing here can fail the run. What goes wrong becomes one alarm."""
    health.announce_run(run)
    health.notice_goal(workflow)
    # Any other ran elsewhere, so the folder is as it was.
    if run.origin == "owner" and run.status == "ok" and workflow.config.publish:
        with files.turn_on(workflow.id), _alarm_on_failure(workflow, "publish", "The outputs were not published."):
            publish(workflow, [workflow.plan.step(it.step) for it in runs.steps_of(run) if it.status == "ok"])


def keep_a_backup(workflow: Workflow) -> None:
    """For when a run's turn on the folder is over. It waits for no other run, which will be followed by one too."""
    if not files.is_taken(workflow.id):
        with _alarm_on_failure(workflow, "backup", "The backup failed."):
            back_up(workflow)


@contextmanager
def _alarm_on_failure(workflow: Workflow, key: str, title: str) -> Iterator[None]:
    try:
        yield
    except PulseError as error:
        outbox.raise_alarm(workflow.id, key, f"{title} {error}")
    else:
        outbox.clear_alarm(workflow.id, key)
