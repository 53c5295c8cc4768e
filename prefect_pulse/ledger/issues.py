"""Issues, and the ways in which one opens, waits and ends."""

from dataclasses import dataclass
from datetime import datetime

from sqlmodel import col, select

from prefect_pulse import clock
from prefect_pulse.ledger import concerns, decisions, events, outbox
from prefect_pulse.ledger.database import reading, writing
from prefect_pulse.ledger.tables import Disposition, Issue, StepRun
from prefect_pulse.policy.faults import Fault
from prefect_pulse.policy.modules import Module
from prefect_pulse.policy.runs import RunVerdict
from prefect_pulse.wording import one_line

MOST_TRIES = 3


@dataclass(frozen=True)
class Ending:
    issue_id: int
    disposition: Disposition
    resolution: str


def raise_issue(workflow_id: str, module: Module, key: str, step: str | None, title: str, detail: str) -> Issue:
    """Opens the issue with this key, or opens it again."""
    with writing() as session:
        issue = with_key(workflow_id, key) or Issue(
            workflow_id=workflow_id, module=module, key=key, step=step, title=""
        )
        is_news = issue.id is None or issue.closed_at is not None
        if issue.closed_at:
            issue.opened_at, issue.closed_at, issue.disposition, issue.resolution = clock.now(), None, None, ""
            issue.reopened += 1
        issue.title, issue.detail = one_line(title, 300), detail
        session.add(issue)
        session.flush()
        if is_news:
            events.add(workflow_id, "pulse.issue.opened", id=issue.ref, step=step, title=issue.title)
    return issue


def take_up_again(issue: Issue, why: str, workable: bool = True) -> Issue:
    """Gives it back to Technical, from wherever it was."""
    with writing():
        row = current(issue)
        raise_issue(row.workflow_id, row.module, row.key, row.step, row.title, row.detail)
        decisions.withdraw(row.workflow_id, row.subject, why)
        row.opened_at, row.disposition, row.workable, row.resolution = clock.now(), None, workable, why
    return row


def renew(workflow_id: str, key: str) -> None:
    with writing():
        if (issue := with_key(workflow_id, key)) and issue.closed_at is None:
            take_up_again(issue, "You asked for another look.").tries = 0


def count_tries(issue: Issue, more: int) -> None:
    with writing():
        row = current(issue)
        row.tries = max(0, row.tries + more)


def note(issue: Issue, resolution: str) -> None:
    with writing():
        current(issue).resolution = resolution


def set_aside(issue: Issue, resolution: str) -> None:
    """Leaves it open, and starts no fix run for it. A pass that has a model takes it up."""
    with writing():
        row = current(issue)
        row.workable, row.resolution = False, resolution


def work_on_next(issue: Issue, resolution: str) -> None:
    with writing():
        row = current(issue)
        row.workable, row.resolution = True, resolution


def leave_to_owner(issue: Issue, resolution: str) -> None:
    with writing():
        set_aside(issue, resolution)
        current(issue).disposition = "user_decision"


def close(ending: Ending) -> None:
    with writing() as session:
        issue = session.get_one(Issue, ending.issue_id)
        issue.closed_at, issue.workable = clock.now(), False
        issue.disposition, issue.resolution = ending.disposition, ending.resolution
        events.add(issue.workflow_id, "pulse.issue.closed", id=issue.ref, disposition=ending.disposition)
        outbox.clear_alarm(issue.workflow_id, issue.subject)
        decisions.withdraw(issue.workflow_id, issue.subject, "Its issue is closed.")
        if issue.concern and ending.disposition == "fixed":  # If it is ever reported again, that is a new lead.
            concerns.forget(issue.workflow_id, issue.step or "", issue.concern)


def get(ref: str, workflow_id: str | None = None) -> Issue:
    with reading() as session:
        return Issue.by_ref(session, ref, workflow_id)


def by_id(issue_id: int) -> Issue:
    with reading() as session:
        return session.get_one(Issue, issue_id)


def current(issue: Issue) -> Issue:
    return by_id(issue.id)


def with_key(workflow_id: str, key: str) -> Issue | None:
    with reading() as session:
        return session.exec(select(Issue).filter_by(workflow_id=workflow_id, key=key)).first()


def last_run(issue: Issue) -> StepRun | None:
    """The last that showed its fault. None stands behind an issue of Drift's, or one from an old backlog."""
    with reading() as session:
        return session.get(StepRun, issue.last_step_run_id) if issue.last_step_run_id else None


def fault_of(issue: Issue) -> Fault:
    run = last_run(issue)
    return Fault(
        RunVerdict(run.status, run.reason) if run else RunVerdict("failed", issue.title), issue.detail, issue.concern
    )


def open_issues(workflow_id: str, module: Module | None = None) -> list[Issue]:
    found = select(Issue).where(Issue.workflow_id == workflow_id, col(Issue.closed_at).is_(None))
    with reading() as session:
        return [issue for issue in session.exec(found.order_by(col(Issue.id))) if module in (None, issue.module)]


def closed_issues(workflow_id: str, most: int, since: datetime | None = None) -> list[Issue]:
    """Newest first. The platform's are in its register, and not among the owner's."""
    ended = col(Issue.closed_at) >= since if since else col(Issue.closed_at).is_not(None)
    found = select(Issue).where(Issue.workflow_id == workflow_id, ended, Issue.disposition != "platform_owned")
    with reading() as session:
        return list(session.exec(found.order_by(col(Issue.closed_at).desc()).limit(most)))
