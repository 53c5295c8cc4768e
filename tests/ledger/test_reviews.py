import pytest
from sqlalchemy.exc import NoResultFound
from sqlmodel import select

from prefect_pulse.errors import InputError, Refused
from prefect_pulse.flows.review import Review
from prefect_pulse.flows.tools.records import record_pulse_result
from prefect_pulse.ledger import issues, passes, reviews
from prefect_pulse.ledger.database import reading
from prefect_pulse.ledger.reviews import Result
from prefect_pulse.ledger.tables import Audit, Pass
from prefect_pulse.ledger.views.notes import review_history, review_notes
from prefect_pulse.policy.gate import Due
from prefect_pulse.policy.modules import DRIFT, TECHNICAL


@pytest.fixture
def news(make):
    return make()


@pytest.fixture
def begin(news):
    def in_a_new_pass(module=TECHNICAL, due=True):
        row = passes.start(Pass(workflow_id=news.id, holder=""), news.config.pulse.schedule)
        passes.record_gate(row, {module: Due(due, "Because.")})
        return reviews.begin(row.id, module)

    return in_a_new_pass


def audit_rows():
    with reading() as session:
        return session.exec(select(Audit)).all()


def test_the_result_note_audit_row_and_endings_commit_together_or_not_at_all(news, begin):
    review, issue = begin(), issues.raise_issue(news.id, TECHNICAL, "key", "work", "It failed", "")
    ending = issues.Ending(issue.id, "fixed", "Seen.")
    reviews.save_note(review, "Working.")

    with pytest.raises(NoResultFound):
        reviews.record_result(review, Result("Done.", "Final.", endings=[ending, issues.Ending(99, "fixed", "")]))

    assert (reviews.current(review).status, reviews.current(review).note, audit_rows()) == ("running", "Working.", [])
    assert len(issues.open_issues(news.id)) == 1
    reviews.record_result(review, Result("Done.", "Final.", endings=[ending]))
    assert (issues.open_issues(news.id), audit_rows()[0].result["reason"]) == ([], "Done.")
    reviews.record_result(review, Result("Done."))
    assert reviews.current(review).note == "Final."


def test_a_working_note_is_replaced_and_leaves_the_review_unfinished(news, begin):
    review = Review(begin(), news)
    for note in ("First.", "Second."):
        record_pulse_result(review, review_note=note, result="running", note_only=True)

    [seen] = review_notes(news.id, TECHNICAL)
    assert (seen.finished, seen.note) == (False, "This review did not finish. Second.")


@pytest.mark.parametrize(
    "arguments",
    [
        {"note_only": True, "review_note": "A note."},
        {"result": "running", "review_note": "A note."},
        {"note_only": True, "result": "running"},
        {"note_only": True, "result": "running", "review_note": "A note.", "reason": "Done."},
        {"note_only": True, "result": "running", "review_note": "A note.", "next_pulse_at": "2030-01-01"},
        {},
    ],
)
def test_a_result_that_is_neither_a_note_nor_an_ending_is_refused(news, begin, arguments):
    review = Review(begin(), news)

    with pytest.raises(Refused):
        record_pulse_result(review, **arguments)

    assert (reviews.current(review.row).status, reviews.current(review.row).note) == ("running", None)


def test_a_working_note_needs_a_module_that_is_due_and_unfinished(begin):
    finished = begin()
    reviews.record_result(finished, Result("Done."))

    for review in (finished, begin(due=False)):
        with pytest.raises(Refused):
            reviews.save_note(review, "Too late.")


def test_notes_give_the_latest_three_or_an_exact_run_and_a_busy_module_hides_no_other(news, begin):
    reviews.record_result(begin(DRIFT), Result("Only a reason."))
    for number in range(55):
        reviews.record_result(begin(), Result("Done.", f"Note {number}"))

    assert [it.note for it in review_notes(news.id, TECHNICAL)] == ["Note 54", "Note 53", "Note 52"]
    assert [it.note for it in review_notes(news.id, TECHNICAL, run="p2")] == ["Note 0"]
    history = review_history(news.id)
    assert (len(history[TECHNICAL]), [it.note for it in history[DRIFT]]) == (50, ["Only a reason."])
    with pytest.raises(InputError, match="from 1 to 50"):
        review_notes(news.id, TECHNICAL, limit=51)
