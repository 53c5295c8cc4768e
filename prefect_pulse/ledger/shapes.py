"""What each step's outputs looked like in its last good runs. A failed run may have overwritten the files."""

from functools import cache

from pydantic import TypeAdapter

from prefect_pulse.ledger import marks
from prefect_pulse.ledger.runs import StepResult
from prefect_pulse.ledger.tables import StepRun
from prefect_pulse.policy.concerns import is_error
from prefect_pulse.policy.shapes import Shape

REMEMBERED = 5


def remember(run: StepRun, result: StepResult) -> None:
    """A run that logged an error is no measure of a good one."""
    workflow_id, step = run.workflow_id, run.step
    if run.status == "ok" and result.shapes and not any(map(is_error, result.concerns)):
        latest = [*_of_runs(workflow_id, step), dict(result.shapes)][-REMEMBERED:]
        marks.advance(workflow_id, f"shapes/{step}", _adapter().dump_json(latest).decode())
    elif any(shape.is_added for shape in result.shapes.values()):
        marks.advance(workflow_id, f"added/{step}", run.started_at.isoformat())


def added_before_failing(run: StepRun) -> bool:
    return marks.get(run.workflow_id, f"added/{run.step}") == run.started_at.isoformat()


def earlier(workflow_id: str, step: str, output: str) -> list[Shape]:
    return [run[output] for run in _of_runs(workflow_id, step) if output in run]


def _of_runs(workflow_id: str, step: str) -> list[dict[str, Shape]]:
    return _adapter().validate_json(marks.get(workflow_id, f"shapes/{step}") or "[]")


@cache
def _adapter() -> TypeAdapter[list[dict[str, Shape]]]:
    return TypeAdapter(list[dict[str, Shape]])
