"""Issues that come from an old backlog, and the end of their parking."""

from sqlmodel import col, select

from prefect_pulse.ledger import issues
from prefect_pulse.ledger.database import reading, writing
from prefect_pulse.ledger.tables import Issue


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
