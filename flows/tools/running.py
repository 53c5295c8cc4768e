"""Tools that start an extra run."""

from itertools import takewhile

from prefect_pulse.errors import Refused
from prefect_pulse.flows.actions import attempt
from prefect_pulse.flows.executor import Outcome
from prefect_pulse.flows.review import Review
from prefect_pulse.flows.tools.text import Params, Sentences
from prefect_pulse.ledger import runs
from prefect_pulse.policy.actions import RunSteps
from prefect_pulse.policy.permissions import check_parameters, why_ask_to_run
from prefect_pulse.tasks.inspection import inspect
from prefect_pulse.wording import listing
from prefect_pulse.workflow.plan import Step
from prefect_pulse.workflow.scripts import source_of

LOG_CHARACTERS = 1500
SHOWN_BYTES = 2000
"""An output this small is shown at once, which saves a request."""


def execute_step(
    review: Review,
    step: str,
    why: Sentences | None = None,
    params: Params | None = None,
    inputs: dict[str, str] | None = None,
) -> str:
    """Run one step. Its outputs go under pulse/work/runs/.

    Args:
        why: For the owner, if it needs a yes.
        inputs: {a file it reads: your file under pulse/work/ to use instead}. This is how a draft gets sent.
    """
    action = RunSteps(steps=[step], purpose="extra", params=params or {}, inputs=inputs or {})
    return _report(attempt(action, review, why or ""), review)


def run_full_workflow(
    review: Review, route: str | None = None, params: Params | None = None, why: Sentences | None = None
) -> str:
    """Run a route (or all steps). At a step that needs a yes it stops, and asks with the real inputs."""
    workflow, params = review.reread(), params or {}
    steps, drift_due = workflow.plan.steps_of(route, None), bool(inspect(workflow).due)
    check_parameters(steps, params)
    allowed = list(takewhile(lambda step: not why_ask_to_run(step, workflow, drift_due), steps))

    def run(these: list[Step], inputs: dict[str, str]) -> Outcome:
        taken = {name: value for name, value in params.items() if any(name in step.params for step in these)}
        action = RunSteps(steps=[step.id for step in these], purpose="extra", params=taken, inputs=inputs)
        return attempt(action, review, why or "")

    first = run(allowed, {}) if allowed else None
    said, left = [_report(first, review)] if first else [], steps[len(allowed) :]
    if not left or (first and (first.run is None or first.run.status != "ok")):
        return said[0]
    written = {name.split("/", 4)[4]: name for name in first.files} if first else {}
    made_earlier = [need for need in left[0].needs if any(it in allowed for it in workflow.producers_of(need))]
    if written and (not written.keys() & set(left[0].needs) or not written.keys() >= set(made_earlier)):
        return f"{said[0]}\nStopped before {left[0].id}: its needs do not name these files, so it would read old ones."
    try:
        said.append(run(left[:1], {need: written[need] for need in left[0].needs if need in written}).text)
    except Refused as refusal:
        said.append(f"Stopped before {left[0].id}. {refusal}")
    return "\n".join(said + [f"Not run after it: {listing([step.id for step in left[1:]])}."] * bool(left[1:]))


def _report(outcome: Outcome, review: Review) -> str:
    if outcome.run is None:
        return outcome.text
    logs = [f"{it.step} printed: {it.excerpt[-LOG_CHARACTERS:]}" for it in runs.steps_of(outcome.run) if it.excerpt]
    small = [name for name in outcome.files if (review.workflow.folder / name).stat().st_size <= SHOWN_BYTES]
    contents = [f"{name} holds: {source_of(review.workflow.folder / name)}" for name in small[:3]]
    return "\n".join([outcome.text, f"It wrote: {listing(outcome.files, most=20) or 'nothing'}", *contents, *logs])
