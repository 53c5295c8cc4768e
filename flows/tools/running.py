"""Tools that start an extra run."""

from itertools import takewhile

from prefect_pulse.errors import Refused
from prefect_pulse.flows.actions import attempt
from prefect_pulse.flows.review import Review
from prefect_pulse.flows.tools.text import Sentences
from prefect_pulse.ledger import runs
from prefect_pulse.policy.actions import RunSteps
from prefect_pulse.policy.permissions import check_parameters, why_ask_to_run
from prefect_pulse.tasks.inspection import inspect
from prefect_pulse.wording import listing
from prefect_pulse.workflow.plan import Parameters, Step
from prefect_pulse.workflow.scripts import source_of

LOG_CHARACTERS = 1500
SHOWN_BYTES = 2000
"""An output this small is shown at once, which saves a request."""


def execute_step(review: Review, step: str, why: Sentences | None = None, params: Parameters | None = None) -> str:
    """Run one step on the live inputs; outputs go under pulse/work/runs/. If it needs a yes, the owner sees `why`."""
    return _run(review, [review.reread().plan.step(step)], why or "", params or {})


def run_full_workflow(review: Review, route: str | None = None, params: Parameters | None = None) -> str:
    """Run a route (or all steps), each on the outputs of those before, stopping short of any that needs a yes."""
    workflow = review.reread()
    steps, drift_due = workflow.plan.steps_of(route, None), bool(inspect(workflow).due)
    check_parameters(steps, params or {})
    allowed = list(takewhile(lambda step: not why_ask_to_run(step, workflow, drift_due), steps))
    left = steps[len(allowed) :]
    stopped = f"Stopped before {left[0].id}, because {why_ask_to_run(left[0], workflow, drift_due)}." if left else ""
    if not allowed:
        raise Refused(stopped)
    taken = {name: value for name, value in (params or {}).items() if any(name in step.params for step in allowed)}
    return f"{_run(review, allowed, '', taken)}\n{stopped}".strip()


def _run(review: Review, steps: list[Step], why: str, params: Parameters) -> str:
    outcome = attempt(RunSteps(steps=[step.id for step in steps], purpose="extra", params=params), review, why)
    if outcome.run is None:
        return outcome.text
    logs = [f"{it.step} printed: {it.excerpt[-LOG_CHARACTERS:]}" for it in runs.steps_of(outcome.run) if it.excerpt]
    small = [name for name in outcome.files if (review.workflow.folder / name).stat().st_size <= SHOWN_BYTES]
    contents = [f"{name} holds: {source_of(review.workflow.folder / name)}" for name in small[:3]]
    return "\n".join([outcome.text, f"It wrote: {listing(outcome.files, most=20) or 'nothing'}", *contents, *logs])
