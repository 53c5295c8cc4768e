"""Architecture: what is slow, costly, flaky, duplicated or unused? It proposes, and changes nothing."""

from dataclasses import replace
from importlib.resources import files

from prefect_pulse.flows import seat
from prefect_pulse.flows.architecture.measuring import FIGURES, PERIOD, measured, unneeded_outputs
from prefect_pulse.flows.review import Review, module_flow
from prefect_pulse.ledger import improvements, reviews
from prefect_pulse.ledger.reviews import Result
from prefect_pulse.policy.modules import ARCHITECTURE
from prefect_pulse.policy.statistics import Finding, StepFigures, findings, in_use
from prefect_pulse.wording import clip, count, listing
from prefect_pulse.workflow.folder import Workflow

MAX_NOTE = 8000
MOST_LOOKED_AT = 4


@module_flow(ARCHITECTURE)
def architecture(review: Review) -> None:
    """Checks approved changes against later runs, and names what stands out. A model looks at what is new."""
    workflow = review.workflow
    checked = list(filter(None, map(improvements.close, list(improvements.closings(workflow)))))
    steps = measured(workflow)
    found = findings(workflow.plan, steps, unneeded_outputs(workflow))
    fresh = _worth_a_look(workflow, found, steps)
    read = f"Read {count(sum(len(step.runs) for step in steps.values()), 'step run')} of the last {PERIOD.days} days"
    said = [f"{read}: {listing([it.text for it in found], most=3) or 'nothing stands out'}."]
    said += [f"Checked {count(len(checked), 'approved change')}."] * bool(checked)
    note = clip("\n".join([FIGURES, *checked, *(it.text for it in found), *map(str, steps.values())]), MAX_NOTE)
    if not fresh or not seat.is_taken():
        names = listing(list(dict.fromkeys(it.step for it in fresh)))
        waiting = f"Architecture finding the cause and proposing a change for {names}." if fresh else None
        reviews.record_result(review.row, Result(" ".join(said), note, waiting))
        return

    from prefect_pulse.flows.architecture.brief import brief
    from prefect_pulse.flows.architecture.tools import TOOLS

    def closing(result: Result) -> Result:
        improvements.mark_seen(workflow.id, fresh)
        thought = result.note or (reviews.current(review.row).note or "").partition(FIGURES)[0]
        return replace(result, note=f"{thought.strip()}\n{note}".strip())

    review.closing = closing
    reviews.save_note(review.row, note)  # So that the figures are there even if the model is not.
    prompt = files(__package__).joinpath("prompt.md").read_text()
    seat.thinker()(review, prompt, brief(review, list(fresh), steps), TOOLS)


def _worth_a_look(workflow: Workflow, found: list[Finding], steps: dict[str, StepFigures]) -> dict[Finding, float]:
    """Each with its figure. A proposal needs a figure to improve, and a step in use with none under way."""
    workflow_id, routed = workflow.id, in_use(workflow.plan)
    sized = {it: now for it in found if it.step in routed and (now := steps[it.step].lately(it.measure))}
    busy = {row.step for row in improvements.pending(workflow_id)}
    fresh = [it for it in improvements.unseen(workflow_id, sized) if it.step not in busy]
    return {it: sized[it] for it in fresh[:MOST_LOOKED_AT]} if improvements.room(workflow_id) else {}
