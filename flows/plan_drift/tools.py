"""The tools that Plan Drift has."""

import json
from typing import Annotated, Literal

from pydantic import StringConstraints

from prefect_pulse.errors import Refused
from prefect_pulse.flows.plan_drift.raising import raise_issue
from prefect_pulse.flows.plan_drift.readings import DriftReview, Mismatch, Reading, remember
from prefect_pulse.flows.seat import Tool
from prefect_pulse.flows.tools import folder, records
from prefect_pulse.flows.tools.text import Sentences
from prefect_pulse.ledger import issues, reviews, workflows
from prefect_pulse.ledger.database import writing
from prefect_pulse.policy.modules import DRIFT
from prefect_pulse.wording import listing, one_line, printable
from prefect_pulse.workflow.folder import PLAN
from prefect_pulse.workflow.privacy import Privacy
from prefect_pulse.workflow.scripts import code_files, source_of

Quote = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=300)]


def judge_step(
    review: DriftReview,
    step: str,
    verdict: Literal["holds", "mismatch"],
    path: str | None = None,
    quote: Quote | None = None,
    why: Sentences | None = None,
) -> str:
    """Give your verdict on one edited step. A mismatch needs path, quote and why.

    Args:
        path: The script or prompt where it goes wrong, or plan.json for a command.
        quote: The exact text there, from one line.
        why: For the owner: what one side writes, what the other expects, and what will happen.
    """
    reviews.running(review.row)
    if step not in review.unread:
        raise Refused(f'"{step}" awaits no verdict. Those that do: {listing(list(review.unread), 10) or "none"}.')
    reading = review.unread[step]
    if workflows.registration(review.workflow.id).reviewed.get(step) == reading.mark:
        said = "The owner has marked it reviewed meanwhile, and that stands."
    elif verdict == "holds":
        said = _clear(review, reading)
    elif path and quote and why:
        said = _hold_back(review, reading, _place(review, reading, path, quote), why)
    else:
        raise Refused("A mismatch needs path, quote and why.")
    del review.unread[step]
    return said


TOOLS: list[Tool] = [folder.read_file, judge_step, records.record_pulse_result]


def _clear(review: DriftReview, reading: Reading) -> str:
    with writing():
        workflows.mark_reviewed(review.workflow.id, {reading.step: reading.mark})
        for issue in (it for it in issues.open_issues(review.workflow.id, DRIFT) if it.step == reading.step):
            resolution = f"It was read against {listing(reading.neighbours)}, and holds."
            issues.close(issues.Ending(issue.id, "fixed" if reading.earlier else "not_a_problem", resolution))
    return "It is marked reviewed."


def _hold_back(review: DriftReview, reading: Reading, place: str, why: str) -> str:
    detail = review.secrets.redact(f'Step "{reading.step}" has a mismatch at {place}\n{why}')
    raise_issue(review, reading.step, detail, reading.basis)
    remember(review.workflow.id, reading.step, Mismatch(basis=reading.basis, detail=detail))
    return "The owner is told."


def _place(review: DriftReview, reading: Reading, path: str, quote: str) -> str:
    """A mismatch counts only at a place that exists."""
    workflow = review.workflow
    steps = map(workflow.plan.step, (reading.step, *reading.neighbours))
    known = list(dict.fromkeys([*(name for step in steps for name in code_files(step, workflow.folder)), PLAN]))
    if path not in known:
        raise Refused(f"The place is in the code of the step or a neighbour: {listing(known, 10)}.")
    lines = review.secrets.redact(source_of(Privacy(workflow).readable(path))).splitlines()
    spellings = {quote, *(json.dumps(quote, ensure_ascii=it)[1:-1] for it in (True, False) if path == PLAN)}
    numbers = [number for number, line in enumerate(lines, 1) if any(it in line for it in spellings)]
    if not numbers:
        raise Refused(f"No line of {path} has that text. Quote it exactly.")
    return f"{path}{f':{numbers[0]}' if len(numbers) == 1 else ''}: {one_line(printable(quote), 150)}"
