"""Technical: what went wrong, and what mends it? Code does its part first, then the model takes one turn."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from importlib.resources import files

from prefect_pulse import clock
from prefect_pulse.errors import Refused
from prefect_pulse.flows import seat
from prefect_pulse.flows.apply_answer import apply_answer, ask_again
from prefect_pulse.flows.review import Review, module_flow
from prefect_pulse.flows.technical.asking import give_up_on_the_stubborn
from prefect_pulse.flows.technical.first_aid import first_aid
from prefect_pulse.ledger import concerns, decisions, health, issues, repairs, reviews, triage
from prefect_pulse.ledger.database import writing
from prefect_pulse.ledger.reviews import Result
from prefect_pulse.ledger.tables import Concern, Issue
from prefect_pulse.policy.modules import TECHNICAL
from prefect_pulse.tasks.repair import in_use
from prefect_pulse.wording import count, listing

MOST_IN_A_TURN = 3


@module_flow(TECHNICAL)
def technical(review: Review) -> None:
    """Files bad runs as issues, retries the harmless steps, and has the model repair the rest and judge new leads."""
    workflow, started = review.workflow, clock.now()
    answers = _finish_answers(review)
    in_use.judge(workflow)
    triage.file_bad_runs(workflow.id)
    first_aid(review)
    cases = triage.for_a_model(workflow.id, workflow.plan)
    leads = [lead for lead in concerns.leads(workflow.id) if not lead.judged]
    try:
        if seat.is_taken() and (cases or leads):
            review.closing = partial(_closing, review, started, cases)
            _take_turn(review, cases[:MOST_IN_A_TURN], leads)
        else:
            with writing():
                result = _closing(review, started, (), Result(""))
                reviews.record_result(review.row, _in_words(result, review, cases, leads, answers))
    finally:
        give_up_on_the_stubborn(workflow)
        health.announce_steps(workflow)


def _finish_answers(review: Review) -> int:
    """An answer that never started is applied. One that failed or was cut off is never repeated without asking."""
    unfinished = decisions.in_state(review.workflow.id, "answered", "unapplied")
    for decision in unfinished:
        if decision.state == "answered":
            apply_answer(decision.ref, return_state=True)
        else:
            ask_again(decision, review.workflow, f"Your earlier answer was not applied. {decision.outcome}")
    return len(unfinished)


def _take_turn(review: Review, cases: Sequence[Issue], leads: Sequence[Concern]) -> None:
    """The try is counted first, so that a turn which kills its process is not repeated for ever."""
    from prefect_pulse.flows.technical.brief import brief
    from prefect_pulse.flows.technical.tools import TOOLS

    text = brief(review, cases, leads)
    for issue in cases:
        issues.count_tries(issue, 1)
    try:
        seat.thinker()(review, files(__package__).joinpath("prompt.md").read_text(), text, TOOLS)
    finally:
        for issue in () if review.calls else cases:
            issues.count_tries(issue, -1)


def _closing(review: Review, started: datetime, cases: Sequence[Issue], result: Result) -> Result:
    """No issue of the brief is passed over. What is still open after a try is worked on by the next fix run."""
    workflow = review.workflow
    standing = triage.unsettled(workflow.id, workflow.plan) if review.calls or cases else []
    tried = {it.id for it in standing if any(repair.at >= started for repair in repairs.of_issue(it, 1))}
    shown = {it.id for it in cases[:MOST_IN_A_TURN]}
    if left := [it.ref for it in standing if it.id in shown - tried]:
        raise Refused(f"{listing(left)} must end in this pass: repair it, or use record_pulse_issue.")
    for issue in standing:
        issues.work_on_next(issue, "A repair was tried, and did not hold." if issue.id in tried else issue.resolution)
    concerns.mark_judged(workflow.id, seen_by=started)
    endings = (triage.recovery(issue, workflow.plan) for issue in issues.open_issues(workflow.id, TECHNICAL))
    return replace(result, endings=list(filter(None, endings)))


def _in_words(result: Result, review: Review, cases: Sequence[Issue], leads: Sequence[Concern], answers: int) -> Result:
    still_open = len(issues.open_issues(review.workflow.id, TECHNICAL)) - len(result.endings)
    counts = {
        "{} closed": (len(result.endings), "issue"),
        "{} left with you": (still_open, "issue"),
        "{} passed on": (len(leads), "new concern"),
        "{} taken up": (answers, "unapplied answer"),
    }
    said = [phrase.format(count(*amount)) for phrase, amount in counts.items() if amount[0]]
    waiting = f"Technical repairing {listing([str(issue.step) for issue in cases])}." if cases else None
    note = "\n".join(f"{lead.step}: {lead.text}" for lead in leads)
    return replace(result, reason=f"{listing(said) or 'Nothing is wrong'}.", note=note, waiting=waiting)
