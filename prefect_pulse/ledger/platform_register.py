"""The faults of Pulse and of Prefect. They are not the owner's to mend, so only `pulse doctor` lists them."""

from datetime import timedelta

from sqlmodel import col, select

from prefect_pulse import clock
from prefect_pulse.ledger import issues
from prefect_pulse.ledger.database import reading, writing
from prefect_pulse.ledger.tables import Issue
from prefect_pulse.policy.modules import TITLES, Module

LISTED_FOR = timedelta(days=30)
MOST = 20


def enter(workflow_id: str, module: Module, error: Exception) -> None:
    """By its kind alone, since its message could hold anything."""
    key, title = f"harness_issue/{module}/{type(error).__name__}", f"{TITLES[module]} raised {type(error).__name__}"
    with writing() as session:
        known = issues.with_key(workflow_id, key)
        issue = known or Issue(workflow_id=workflow_id, module=module, key=key, title=title)
        issue.closed_at, issue.disposition, issue.reopened = clock.now(), "platform_owned", issue.reopened + bool(known)
        issue.resolution = "Its flow run has the traceback."
        session.add(issue)


def latest() -> list[Issue]:
    found = select(Issue).filter_by(disposition="platform_owned").where(col(Issue.closed_at) > clock.now() - LISTED_FOR)
    with reading() as session:
        return list(session.exec(found.order_by(col(Issue.closed_at).desc()).limit(MOST)))
