import pytest
from sqlmodel import select

from prefect_pulse.ledger import backlog, issues
from prefect_pulse.ledger.backlog_file import PARKING_LABELS, OldIssue
from prefect_pulse.ledger.database import reading
from prefect_pulse.ledger.tables import Event, Notice


def old(title, status, found_nothing=False):
    return OldIssue(f"backlog/{title}", title, "work", "", status, found_nothing)


def standing(workflow):
    return [(issue.title, issue.workable, issue.parked_as) for issue in issues.open_issues(workflow.id)]


def closed(workflow):
    return {issue.title: issue.disposition for issue in issues.closed_issues(workflow.id, 10)}


def test_each_issue_comes_in_as_it_stood_and_none_is_announced(make):
    news = make()

    backlog.bring_in(
        news.id, [old("a", "open", True), old("b", "blocked"), old("c", "fixed"), old("d", "not_a_problem")]
    )

    assert standing(news) == [("a", True, None), ("b", False, "blocked")]
    assert len(issues.open_issues(news.id, "technical_review")) == 2
    assert closed(news) == {"c": "fixed", "d": "not_a_problem"}
    with reading() as session:
        assert [*session.exec(select(Notice)), *session.exec(select(Event))] == []


@pytest.mark.parametrize("label", PARKING_LABELS)
def test_a_parked_issue_goes_to_technical_unless_its_review_found_nothing(make, label):
    news, other = make(), make(id="other")
    for workflow in (news, other):
        backlog.bring_in(workflow.id, [old("real", label), old("harmless", label, found_nothing=True)])

    assert [backlog.reconcile(news.id), backlog.reconcile(news.id)] == [2, 0]

    assert standing(news) == [("real", True, None)]
    assert closed(news) == {"harmless": "not_a_problem"}
    assert standing(other) == [("real", False, label), ("harmless", False, label)]


def test_importing_again_neither_parks_nor_reopens_an_issue(make):
    news, backlog_issues = make(), [old("real", "blocked"), old("harmless", "blocked", found_nothing=True)]
    backlog.bring_in(news.id, backlog_issues)
    backlog.reconcile(news.id)

    assert backlog.bring_in(news.id, [*backlog_issues, old("late", "open")]) == [old("late", "open")]

    assert standing(news) == [("real", True, None), ("late", True, None)]
