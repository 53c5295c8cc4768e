"""Reading workflows, and setting Pulse to work on one."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from prefect_pulse.app import owner, values
from prefect_pulse.app.web.api.shapes import NamedMetric, NamedWorkflow, StrictBody, Text
from prefect_pulse.ledger import recovery
from prefect_pulse.ledger.views import notes
from prefect_pulse.ledger.views.overview import Listed, overview
from prefect_pulse.ledger.views.status import Status, status
from prefect_pulse.policy.modules import TITLES, Module, module_named

router = APIRouter(prefix="/workflows", tags=["Workflows"])

_MODULE = "Only this one: drift, goal-work, architecture or technical."


class RunNow(StrictBody):
    module: Text | None = None
    """Run this one alone, whether or not it is due: drift, goal-work, architecture or technical."""


class Feedback(StrictBody):
    text: Text


@router.get("")
def list_workflows() -> list[Listed]:
    """Every workflow, with how much needs you."""
    return overview()


@router.get("/{workflow_id}/status")
def read_status(workflow: NamedWorkflow) -> Status:
    """What Pulse did, and what needs you. It is what pulse status --json prints."""
    return status(workflow)


@router.get("/{workflow_id}/reviews")
def read_reviews(
    workflow: NamedWorkflow,
    module: Annotated[str | None, Query(description=_MODULE)] = None,
    run: Annotated[str | None, Query(description="Only this pass, such as p12.")] = None,
    limit: Annotated[int, Query(ge=1, le=notes.MOST_NOTES, description="For each module.")] = notes.MOST_NOTES,
) -> dict[Module, list[notes.ReviewNote]]:
    """Each module's latest reviews with their notes, newest first. A busy module hides no other."""
    recovery.sweep(workflow.id)
    wanted = [module_named(module)] if module else list(TITLES)
    return {name: notes.review_notes(workflow.id, name, limit, run) for name in wanted}


@router.get("/{workflow_id}/metrics/{metric_id}/values")
def read_values(
    workflow: NamedWorkflow,
    metric: NamedMetric,
    days: Annotated[int, Query(ge=1, le=4000, description="How many of the latest days that have a value.")] = 90,
    whole: Annotated[bool, Query(alias="all", description="Every day.")] = False,
) -> values.MetricValues:
    """A metric's goal check, and its value for each day that has one."""
    return values.read(workflow, metric, whole, days)


@router.post("/{workflow_id}/passes", status_code=202, response_class=Response)
def run_now(workflow: NamedWorkflow, body: RunNow | None = None) -> None:
    """Run now. It returns at once, and last_pass in the status shows how it goes."""
    owner.start_pass(workflow, module_named(body.module) if body and body.module is not None else None)


@router.post("/{workflow_id}/fix-runs", status_code=202, response_class=Response)
def start_fix_run(workflow: NamedWorkflow) -> None:
    """Start a fix run. It returns at once. An early one is put off to its slot."""
    owner.start_fix(workflow)


@router.post("/{workflow_id}/feedback", status_code=204)
def give_feedback(workflow: NamedWorkflow, body: Feedback) -> None:
    """Tell Goal Work something, in up to 2,000 characters."""
    owner.give_feedback(workflow, body.text)
