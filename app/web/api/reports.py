"""What the reporter's token may do. These say little in reply, since that token may not read."""

import datetime
from tempfile import TemporaryFile
from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, BeforeValidator, Field

from prefect_pulse.app import owner, values
from prefect_pulse.app.web.access import REPORTS
from prefect_pulse.app.web.api.shapes import NamedMetric, NamedWorkflow, StrictBody, Text
from prefect_pulse.policy.runs import Status
from prefect_pulse.settings import home

MAX_LOG_BYTES = 64 << 20

router = APIRouter(prefix="/workflows/{workflow_id}", tags=[REPORTS])

ShortText = Annotated[Text, Field(pattern=r"^[^\x00]*[^\s\x00][^\x00]*$", max_length=200)]
# Left to itself, pydantic would take a number for a time since 1970.
Day = Annotated[datetime.date, BeforeValidator(lambda given: datetime.date.fromisoformat(str(given)))]
_LOG_AS_BODY = {"requestBody": {"content": {"text/plain": {"schema": {"type": "string"}}}}}


class NewValue(StrictBody):
    value: float
    date: Day | None = None
    """By default, today in the workflow's time zone."""
    labels: dict[ShortText, ShortText] = Field({}, max_length=20)
    """Such as {"topic": "python"}. A model can read labels."""


class FastRequest(StrictBody):
    reason: ShortText


class Recorded(BaseModel):
    id: str
    status: Status


class Filed(BaseModel):
    next_pulse_at: datetime.datetime


@router.post("/runs", status_code=201, max_body_size=MAX_LOG_BYTES, openapi_extra=_LOG_AS_BODY)
async def record_run(
    request: Request,
    workflow: NamedWorkflow,
    step: Annotated[str, Query(description="The step that ran.")],
    exit_code: Annotated[int, Query(alias="exit", gt=-(2**32), lt=2**32, description="Its exit code.")],
) -> Recorded:
    """Report a run that happened elsewhere. The body, if there is one, is its log, of up to 64 MB."""
    workflow.plan.step(step)
    # Through a file with no name, so that a slow sender holds no thread, and a log that is cut off records nothing.
    with TemporaryFile(dir=home()) as log:
        async for piece in request.stream():
            log.write(piece)
        log.seek(0)
        run = await run_in_threadpool(owner.record, workflow, step, exit_code, log)
    return Recorded(id=run.ref, status=run.status)


@router.post("/metrics/{metric_id}/values", status_code=201)
def add_value(workflow: NamedWorkflow, metric: NamedMetric, body: NewValue) -> values.DayValue:
    """Set a day's value for these labels. Sending it twice changes nothing."""
    added = values.add(workflow, metric, body.value, body.date, body.labels)
    return values.DayValue(date=added.day, value=added.value)


@router.post("/fast-requests", status_code=202)
def file_fast_request(workflow: NamedWorkflow, body: FastRequest) -> Filed:
    """Ask for the next pass as early as the daily guard allows."""
    return Filed(next_pulse_at=owner.request_pass(workflow, body.reason).at)
