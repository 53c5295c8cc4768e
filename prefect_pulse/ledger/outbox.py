"""What the owner is to be told. It is written in the same transaction as the fact, so it cannot be lost."""

from collections.abc import Mapping

from sqlmodel import col, select

from prefect_pulse.ledger.database import reading, writing
from prefect_pulse.ledger.tables import Notice


def post(workflow_id: str, key: str, title: str, body: str = "") -> None:
    with writing() as session:
        session.add(Notice(workflow_id=workflow_id, key=key, title=title, body=body))


def raise_alarm(workflow_id: str, key: str, title: str) -> None:
    """Announces a problem, unless it is already standing."""
    with writing() as session:
        alarm = _standing(workflow_id, key) or Notice(workflow_id=workflow_id, key=key, title=title, standing=True)
        alarm.title = title
        session.add(alarm)


def clear_alarm(workflow_id: str, key: str) -> None:
    if _standing(workflow_id, key):
        with writing():
            if alarm := _standing(workflow_id, key):
                alarm.standing = False


def set_alarms(workflow_id: str, prefix: str, problems: Mapping[str, str]) -> None:
    """Makes these the only standing problems whose keys start with `prefix`."""
    for alarm in alarms(workflow_id):
        if alarm.key.startswith(prefix) and alarm.key not in problems:
            clear_alarm(workflow_id, alarm.key)
    for key, title in problems.items():
        raise_alarm(workflow_id, key, title)


def alarms(workflow_id: str) -> list[Notice]:
    with reading() as session:
        standing = select(Notice).where(Notice.workflow_id == workflow_id, col(Notice.standing))
        return list(session.exec(standing.order_by(col(Notice.id))))


def _standing(workflow_id: str, key: str) -> Notice | None:
    return next((alarm for alarm in alarms(workflow_id) if alarm.key == key), None)
