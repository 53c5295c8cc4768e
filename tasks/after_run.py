"""What follows a normal run in the basic mode, with no model: notify, publish and back up."""

from collections.abc import Iterator
from contextlib import contextmanager

from prefect_pulse.errors import PulseError
from prefect_pulse.ledger import health, outbox, runs
from prefect_pulse.ledger.tables import Run
from prefect_pulse.tasks import backup, files
from prefect_pulse.tasks.publish import publish
from prefect_pulse.workflow.folder import Workflow


def follow(workflow: Workflow, run: Run) -> None:
    """Nothing here can fail the run. What goes wrong becomes one alarm."""
    health.announce_run(run)
    health.notice_goal(workflow)
    if run.origin != "owner":  # It ran elsewhere, so there is nothing to publish, and its reporter should not wait.
        backup.owe(workflow.id)
    elif not workflow.config.publish:
        outbox.clear_alarm(workflow.id, "publish")
    elif run.status == "ok":
        steps = [workflow.plan.step(it.step) for it in runs.steps_of(run) if it.status == "ok"]
        if any(step.outputs for step in steps):  # A run with nothing to copy does not show that publishing works.
            with files.turn_on(workflow.id), _alarm_on_failure(workflow, "publish", "The outputs were not published."):
                publish(workflow, steps)


def keep_a_backup(workflow: Workflow) -> None:
    """For when a run's turn on the folder is over. It waits for no other, and leaves it to the daily chores."""
    if files.is_taken(workflow.id):
        backup.owe(workflow.id)
        return
    with _alarm_on_failure(workflow, "backup", "The backup failed."):
        backup.back_up(workflow)


@contextmanager
def _alarm_on_failure(workflow: Workflow, key: str, title: str) -> Iterator[None]:
    try:
        yield
    except PulseError as error:
        outbox.raise_alarm(workflow.id, key, f"{title} {error}")
    else:
        outbox.clear_alarm(workflow.id, key)
