"""Taking an archive's history into the ledger, so that nothing in it happens twice."""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from typing import Literal

import sqlalchemy as sql
from sqlmodel import Session, col, select

from prefect_pulse import clock
from prefect_pulse.errors import InputError
from prefect_pulse.ledger import decisions, marks, repairs, work_items
from prefect_pulse.ledger.archive import BATCH, TABLES, History, Values, owner_column, stored_rows
from prefect_pulse.ledger.batches import batches
from prefect_pulse.ledger.database import writing
from prefect_pulse.ledger.renumbering import Renumbering
from prefect_pulse.ledger.tables import Change, Decision, Event, Notice, Pass, Registration, Run

Restoration = Literal["restored", "renumbered", "kept"]
"""The archive's rows came in with their own ids, or with new ones, or the ledger's were no older and stayed."""

_NEVER = datetime.min.replace(tzinfo=UTC)
_ACTIVITY = ((Run, "started_at"), (Pass, "started_at"), (Decision, "answered_at"), (Change, "at"))
_OVER = ("applied", "failed", "withdrawn")


def take_in(history: History, folder: Path) -> Restoration:
    """Of the ledger's history and the archive's, the newer stands."""
    workflow_id = history.workflow_id
    with writing() as session:
        outcome: Restoration = "kept"
        settled = _settled_on_one_side(session, history)
        if not _is_up_to_date(session, history):
            outcome = _replace(session.connection(), history)
            _leave_the_past(session, workflow_id)
        session.get_one(Registration, workflow_id).folder = str(folder)
        for decision in decisions.in_state(workflow_id, *decisions.UNSETTLED):
            if ending := settled.get((decision.key, decision.asked_at)):
                _end_alike(decision, ending)
            elif decision.state != "open":
                decisions.settle(decision, "unapplied", "It came back with a backup, so it may have happened already.")
    return outcome


def _end_alike(decision: Decision, ending: Values) -> None:
    """The other side's outcome is not taken, since it names runs and changes that this history does not have."""
    decision.sqlmodel_update({name: ending[name] for name in ("state", "answer", "note", "answered_at")})
    decision.outcome = "A restore found it settled in the other copy of the history."
    work_items.follow_answer(decision, (decision.answered_at or clock.now()).date())
    repairs.follow_answer(decision)


def _settled_on_one_side(session: Session, history: History) -> dict[tuple[str, datetime], Values]:
    """The decisions that one side waits on, and the other knows to be over. Key and time pair them, as ids may not."""

    def both() -> Iterator[tuple[tuple[str, datetime], Values]]:
        rows = chain(history.rows(Decision), stored_rows(session.connection(), Decision, history.workflow_id))
        return (((row["key"], row["asked_at"]), row) for row in rows)

    waiting = {which for which, row in both() if row["state"] in decisions.UNSETTLED}
    return {which: row for which, row in both() if which in waiting and row["state"] in _OVER}


def _is_up_to_date(session: Session, history: History) -> bool:
    workflow_id = history.workflow_id
    latest = (
        sql.select(sql.func.max(TABLES[model].c[at])).where(owner_column(model) == workflow_id)
        for model, at in _ACTIVITY
    )
    here = max(session.scalar(it) or _NEVER for it in latest)
    registered = session.scalar(select(Registration.registered_at).filter_by(id=workflow_id))
    if registered == history.registration["registered_at"]:
        return all((row[at] or _NEVER) <= here for model, at in _ACTIVITY for row in history.rows(model))
    if here != _NEVER:
        raise InputError(
            f'The ledger has the history of another workflow with the id "{workflow_id}", which a restore '
            "would erase. Set PULSE_HOME to a new folder, and restore there."
        )
    return False


def _replace(connection: sql.Connection, history: History) -> Restoration:
    for model, table in reversed(TABLES.items()):
        connection.execute(table.delete().where(owner_column(model) == history.workflow_id))
    try:
        renumbering = Renumbering(connection, history)
        for model in (model for model in TABLES if model is not Event):
            for rows in batches((renumbering.moved(model, row) for row in history.rows(model)), BATCH):
                connection.execute(TABLES[model].insert(), rows)
    except (sql.exc.IntegrityError, LookupError, TypeError, AttributeError, OverflowError):
        raise InputError("The rows in the backup do not fit together. Try an earlier one.") from None
    return "renumbered" if renumbering.shows else "restored"


def _leave_the_past(session: Session, workflow_id: str) -> None:
    """Whatever was waiting when the archive was made may have been done since, on the old machine."""
    now = clock.now()
    session.exec(sql.update(Notice).where(col(Notice.workflow_id) == workflow_id).values(send_at=None))
    marks.keep_only(workflow_id, "schedule/", ())  # So each schedule counts from now, as a new one does.
    row = session.get_one(Registration, workflow_id)
    row.early_at, row.chosen_at = None, row.chosen_at if row.chosen_at and row.chosen_at > now else None
    warning = "This came back with a backup. If you answered it before, that answer may have been carried out.\n"
    for decision in decisions.in_state(workflow_id, "open"):
        decision.asked = decision.asked | {"body": warning + decision.question.body.removeprefix(warning)}
