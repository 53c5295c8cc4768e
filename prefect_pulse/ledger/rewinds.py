"""A folder that has come back from a backup has forgotten what its steps have sent, and what was written, since."""

from collections.abc import Callable, Iterable
from datetime import datetime

from sqlmodel import col, exists, select

from prefect_pulse import clock
from prefect_pulse.ledger import issues, marks, repairs, runs
from prefect_pulse.ledger.database import reading, writing
from prefect_pulse.ledger.tables import Change, Run
from prefect_pulse.policy.runs import GOOD

_REWOUND = "rewound"
_LOST = "The folder came back from a backup that was made before the repair was written."


def note(workflow_id: str) -> None:
    marks.advance(workflow_id, _REWOUND, clock.now().isoformat())


def has_run_since(workflow_id: str, at: datetime) -> bool:
    with reading() as session:
        return session.exec(select(exists().where(col(Run.workflow_id) == workflow_id, col(Run.started_at) > at))).one()


def follow_the_files(workflow_id: str, at: datetime, version_of: Callable[[str], str | None]) -> list[Change]:
    """Makes the journal agree with files that are as they were at that time. Returns the changes that they lack."""

    def is_in_the_files(change: Change) -> bool:
        return all(version_of(name) == after for name, (_, after) in change.files.items())

    own = select(Change).filter_by(workflow_id=workflow_id, root=None).order_by(col(Change.id))
    with writing() as session:
        later = session.exec(own.filter_by(state="applied").where(Change.at >= at))
        lost = [change for change in later if not is_in_the_files(change)]
        names = {name for change in lost for name in change.files}
        for change in session.exec(own.filter_by(state="undone")).all():
            if change.files.keys() <= names and is_in_the_files(change):
                _bring_back(change)
        for change in lost:
            _lose(change)
    return lost


def _bring_back(change: Change) -> None:
    change.state = "applied"
    if repair := repairs.last_with(change.workflow_id, change_id=change.id, state="undone"):
        repairs.move(repair, "written", "It came back with a backup that was made before you undid it.")


def _lose(change: Change) -> None:
    change.state = "undone"
    if repair := repairs.last_with(change.workflow_id, change_id=change.id, state="written"):
        repairs.move(repair, "dropped", _LOST).change_id = None  # So it can be kept again.
        issues.take_up_again(issues.by_id(repair.issue_id), _LOST)


def may_repeat_themselves(workflow_id: str, steps: Iterable[str]) -> list[str]:
    """Those of the steps that have not run well since the folder came back."""
    if not (noted := marks.get(workflow_id, _REWOUND)):
        return []
    at = datetime.fromisoformat(noted)

    def has_run(step: str) -> bool:
        return any(run.started_at > at for status in GOOD for run in runs.latest(workflow_id, step, status=status))

    return [step for step in steps if not has_run(step)]
