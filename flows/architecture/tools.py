"""The tools that Architecture has. None of them changes the workflow."""

from typing import Annotated
from uuid import uuid4

from pydantic import Field

from prefect_pulse.errors import Refused
from prefect_pulse.flows.actions import ask
from prefect_pulse.flows.architecture.measuring import PERIOD, measured
from prefect_pulse.flows.review import Review
from prefect_pulse.flows.seat import Tool
from prefect_pulse.flows.tools import folder, records
from prefect_pulse.flows.tools.changing import Passage
from prefect_pulse.flows.tools.text import Sentences, Title
from prefect_pulse.ledger import improvements
from prefect_pulse.ledger.database import writing
from prefect_pulse.ledger.tables import Improvement
from prefect_pulse.policy.actions import EditFile, Option, Question
from prefect_pulse.policy.changes import assess
from prefect_pulse.policy.gains import NOISE
from prefect_pulse.policy.statistics import ENOUGH_RUNS, Measure, StepFigures, amount, in_use
from prefect_pulse.workflow.folder import PLAN, Workflow


def propose_improvement(
    review: Review,
    title: Title,
    why: Sentences,
    path: str,
    old: Passage,
    new: Passage,
    step: str,
    measure: Measure,
    expected: Annotated[float, Field(ge=0, allow_inf_nan=False)],
) -> str:
    """Ask the owner to replace one exact passage of plan.json, or of a step's script or prompt. One for each step.

    Args:
        title: What to do, as in "Fetch each feed once".
        why: The cause, and how the edit removes it. Code adds the figures and the diff.
        old: It must occur exactly once in the file.
        step: The step whose figure will improve.
        measure: Its seconds or usd a run, or its share of bad runs (0 to 1).
        expected: What that figure will be afterwards; 0 for a step that no longer runs.
    """
    workflow, edit = review.reread(), EditFile(path=path, old=old, new=new, why=title)
    figures = measured(workflow)[workflow.plan.step(step).id]
    review.refuse_credentials(f"{old}\n{new}", "passage")
    change = assess(edit, workflow)
    if path != PLAN and all(it.id != step for it in change.altered):
        raise Refused(f'That edit does not alter step "{step}".')
    before = _baseline(figures, measure, expected)
    _check_may_ask(workflow, step, measure, before, edit)
    row = Improvement(
        workflow_id=workflow.id,
        key=f"improvement/{uuid4().hex}",
        step=step,
        title=review.secrets.redact(title.rstrip(".?")),
        measure=measure,
        before=before,
        expected=expected,
    )
    body = [
        why,
        f"In the last {PERIOD.days} days, {figures}.",
        f"Expected: from {amount(measure, before)} to {amount(measure, expected)}. Later runs will show.",
        "The edit is untested, and can be undone.",
    ]
    question = Question(
        kind="approval",
        key=row.key,
        title=f"{row.title}?",
        body="\n".join(body),
        bound_to=improvements.version(workflow, path),
        options=[Option(id="approve", label="Make this change", action=edit), Option(id="reject", label="Leave it")],
        recommendation="approve",
    )
    with writing():
        improvements.add(row)
        return f"The owner is asked in {ask(question, review).ref}."


TOOLS: list[Tool] = [folder.list_files, folder.read_file, propose_improvement, records.record_pulse_result]


def _baseline(figures: StepFigures, measure: Measure, expected: float) -> float:
    before = figures.lately(measure)
    if before is None:
        raise Refused(f'Step "{figures.step}" has fewer than {ENOUGH_RUNS} runs that show its {measure}.')
    if not before or expected > (1 - NOISE) * before:
        raise Refused(f"It is {amount(measure, before)} now. A gain of less than {NOISE:.0%} of that could not show.")
    return before


def _check_may_ask(workflow: Workflow, step: str, measure: Measure, before: float, edit: EditFile) -> None:
    if step not in in_use(workflow.plan):
        raise Refused(f'Step "{step}" is in no route, so no later run could show a gain.')
    if any(row.step == step for row in improvements.pending(workflow.id)):
        raise Refused(f'Step "{step}" has a proposal that awaits an answer or its check. Two would blur each other.')
    if not improvements.room(workflow.id):
        raise Refused(f"{improvements.MOST_OPEN} proposals are unanswered already, so no more are raised for now.")
    if no := improvements.standing_no(workflow, step, measure, before, edit):
        raise Refused(f"The owner turned this down ({no.ref}), and the facts are the same. {no.note or ''}".strip())
