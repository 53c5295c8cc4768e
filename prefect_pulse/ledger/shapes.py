"""What each step's outputs looked like in its last good runs. A failed run may have overwritten the files."""

from pydantic import TypeAdapter

from prefect_pulse.ledger import marks
from prefect_pulse.policy.shapes import Shape

REMEMBERED = 5


def remember(workflow_id: str, step: str, shapes: dict[str, Shape]) -> None:
    latest = [*_of_runs(workflow_id, step), shapes][-REMEMBERED:]
    marks.advance(workflow_id, f"shapes/{step}", TypeAdapter(list[dict[str, Shape]]).dump_json(latest).decode())


def earlier(workflow_id: str, step: str, output: str) -> list[Shape]:
    return [run[output] for run in _of_runs(workflow_id, step) if output in run]


def _of_runs(workflow_id: str, step: str) -> list[dict[str, Shape]]:
    return TypeAdapter(list[dict[str, Shape]]).validate_json(marks.get(workflow_id, f"shapes/{step}") or "[]")
