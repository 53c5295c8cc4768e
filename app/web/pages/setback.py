"""The workflow's last run, if it went wrong, and what has become of that since."""

from dataclasses import dataclass

from prefect_pulse.ledger import issues, runs
from prefect_pulse.ledger.tables import Issue, Run, StepRun
from prefect_pulse.ledger.views.status import Status
from prefect_pulse.ledger.views.upkeep import MOST_CLOSED
from prefect_pulse.policy.runs import BAD, GOOD


@dataclass(frozen=True)
class Setback:
    run: Run
    step: StepRun | None = None
    """None for a run that died between two steps."""
    issue: Issue | None = None
    has_run_well: bool = False

    @property
    def is_repaired(self) -> bool:
        return bool(self.issue and self.issue.disposition == "fixed")


def setback(status: Status) -> Setback | None:
    if not (status.last_run and status.last_run.status in BAD):
        return None
    run = runs.get(status.id, status.last_run.id)
    step = next((it for it in runs.steps_of(run) if it.status in BAD), None)
    if step is None:
        return Setback(run)
    recent = [*issues.open_issues(status.id), *issues.closed_issues(status.id, MOST_CLOSED, run.started_at)]
    issue = next((it for it in recent if (it.last_step_run_id or 0) >= step.id and it.step == step.step), None)
    has_run_well = any(it.id > step.id and it.status in GOOD for it in runs.latest(status.id, step.step))
    return Setback(run, step, issue, has_run_well)
