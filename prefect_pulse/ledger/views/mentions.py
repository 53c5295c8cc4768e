"""What an id in a stored text stands for."""

from prefect_pulse.ledger.columns import Row
from prefect_pulse.ledger.database import reading
from prefect_pulse.ledger.tables import Decision, Issue, WorkItem

_TABLES: dict[str, type[Row]] = {table.letter: table for table in (Decision, Issue, WorkItem)}
LETTERS = "".join(_TABLES)


def title_of(workflow_id: str, letter: str, number: int) -> str | None:
    with reading() as session:
        row = session.get(_TABLES[letter], number)
    if not isinstance(row, Decision | Issue | WorkItem) or row.workflow_id != workflow_id:
        return None
    return row.question.title if isinstance(row, Decision) else row.title
