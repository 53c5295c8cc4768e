"""A folder that has come back from a backup has forgotten what its steps have sent since."""

from collections.abc import Iterable
from datetime import datetime

from sqlmodel import col, exists, select

from prefect_pulse import clock
from prefect_pulse.ledger import marks, runs
from prefect_pulse.ledger.database import reading
from prefect_pulse.ledger.tables import Run
from prefect_pulse.policy.runs import GOOD

_REWOUND = "rewound"


def note(workflow_id: str) -> None:
    marks.advance(workflow_id, _REWOUND, clock.now().isoformat())


def has_run_since(workflow_id: str, at: datetime) -> bool:
    with reading() as session:
        return session.exec(select(exists().where(col(Run.workflow_id) == workflow_id, col(Run.started_at) > at))).one()


def may_repeat_themselves(workflow_id: str, steps: Iterable[str]) -> list[str]:
    """Those of the steps that have not run well since the folder came back."""
    if not (noted := marks.get(workflow_id, _REWOUND)):
        return []
    at = datetime.fromisoformat(noted)

    def has_run(step: str) -> bool:
        return any(run.started_at > at for status in GOOD for run in runs.latest(workflow_id, step, status=status))

    return [step for step in steps if not has_run(step)]
