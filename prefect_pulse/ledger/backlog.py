"""Issues that come from an old backlog, and the end of their parking."""

from collections.abc import Sequence

from sqlmodel import col, select

from prefect_pulse import clock
from prefect_pulse.ledger import issues
from prefect_pulse.ledger.backlog_file import OldIssue
from prefect_pulse.ledger.batches import batches
from prefect_pulse.ledger.database import reading, writing
from prefect_pulse.ledger.tables import Issue
from prefect_pulse.policy.modules import TECHNICAL

_KEYS_AT_ONCE = 500


def unknown(workflow_id: str, old_issues: Sequence[OldIssue]) -> list[OldIssue]:
    """Those that no earlier import brought in."""
    own, known = select(Issue.key).filter_by(workflow_id=workflow_id), set[str]()
    with reading() as session:
        for keys in batches((old.key for old in old_issues), _KEYS_AT_ONCE):
            known.update(session.exec(own.where(col(Issue.key).in_(keys))))
    return [old for old in old_issues if old.key not in known]


def bring_in(workflow_id: str, old_issues: Sequence[OldIssue]) -> list[OldIssue]:
    """Returns the new ones. The owner knows of them already, so none is announced."""
    with writing() as session:
        new = unknown(workflow_id, old_issues)
        session.add_all(_issue(workflow_id, old) for old in new)
    return new


def reconcile(workflow_id: str) -> int:
    """Hands each parked issue to Technical, or closes it if its review had found nothing wrong. Returns how many."""
    parked = select(Issue).where(
        Issue.workflow_id == workflow_id, col(Issue.closed_at).is_(None), col(Issue.parked_as).is_not(None)
    )
    with reading() as session:
        if session.exec(parked.limit(1)).first() is None:
            return 0
    with writing() as session:
        found = session.exec(parked).all()
        for issue in found:
            if issue.found_nothing:
                why = f"It was parked as {issue.parked_as}, and its review had found nothing wrong."
                issues.close(issues.Ending(issue.id, "not_a_problem", why))
            else:
                issue.workable = True
            issue.parked_as = None
    return len(found)


def _issue(workflow_id: str, old: OldIssue) -> Issue:
    issue = Issue(
        workflow_id=workflow_id, module=TECHNICAL, key=old.key, step=old.step, title=old.title, detail=old.detail
    )
    if old.state == "closed":
        issue.closed_at, issue.resolution = clock.now(), "It was closed in the old backlog."
        issue.disposition = "not_a_problem" if old.status == "not_a_problem" else "fixed"
    elif old.state == "parked":
        issue.parked_as, issue.found_nothing = old.status, old.found_nothing
    else:
        issue.workable = True
    return issue
