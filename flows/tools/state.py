"""Tools that read the ledger."""

from typing import Annotated, Literal

from pydantic import Field

from prefect_pulse.errors import Refused
from prefect_pulse.flows.review import Review
from prefect_pulse.ledger import concerns, feedback, work_items
from prefect_pulse.ledger.views import measures
from prefect_pulse.ledger.views.notes import review_notes
from prefect_pulse.ledger.views.status import Lead, status
from prefect_pulse.ledger.views.work import item_view
from prefect_pulse.metrics.series import daily
from prefect_pulse.policy.modules import Module


def get_pulse_state(
    review: Review,
    view: Literal["module", "goal_work", "step_concerns", "review_notes"],
    module: Module | None = None,
    run: str | None = None,
    limit: Annotated[int, Field(ge=1, le=50)] | None = None,
) -> object:
    """More than the brief shows. module: this pass, feedback, decisions and concerns. goal_work: your items.

    Args:
        module: For review_notes; by default your own.
        run: For review_notes: one exact pass, such as p12.
    """
    workflow = review.workflow
    match view:
        case "module":
            seen = status(workflow).model_dump(include={"last_pass", "needs_you", "issues", "concerns", "alarms"})
            return {"feedback": [it.text for it in feedback.latest(workflow.id, limit or 10)], **seen}
        case "goal_work":
            every = ("idea", *work_items.STARTED, "dropped")
            return [item_view(item) for item in work_items.latest(workflow.id, every, limit or 20)]
        case "step_concerns":
            return [Lead.model_validate(lead) for lead in concerns.leads(workflow.id)[:limit]]
        case "review_notes":
            return review_notes(workflow.id, module or review.row.module, limit or 3, run)


def get_goal_metrics(review: Review, metric: str | None = None, days: Annotated[int, Field(ge=1, le=400)] = 28) -> str:
    """A metric's goal check, its breakdown by label and weekday, and its latest values. By default the primary."""
    from prefect_pulse.metrics.breakdown import break_down

    config = review.workflow.config
    chosen = config.metric(metric) if metric else config.primary_metric
    if chosen is None:
        raise Refused("This workflow has no metric.")
    found, check = measures.values(review.workflow, chosen), measures.check(review.workflow, chosen)
    latest = [f"{day} {day:%a} {value:.6g}" for day, value in daily(found, chosen.kind).items()][-days:]
    tables = (
        f"{measures.lifts(review.workflow, chosen)}\n{break_down(chosen, found).markdown().partition('## Method')[0]}"
    )
    every = ", ".join(other.id for other in config.metrics)
    return "\n".join(
        [
            f"{chosen.id}: {check.state}. {check.reason}",
            tables,
            "# Values by day",
            *latest,
            f"Every metric's id: {every}",
        ]
    )
