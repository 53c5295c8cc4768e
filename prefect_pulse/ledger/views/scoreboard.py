"""What Pulse is judged by: work completed, approvals given, metric movement and cost."""

from datetime import date, timedelta
from statistics import fmean

from prefect_pulse import clock
from prefect_pulse.ledger import charges, decisions, work_items, workflows
from prefect_pulse.ledger.views import measures
from prefect_pulse.ledger.views.view import View
from prefect_pulse.wording import count, figure
from prefect_pulse.workflow.folder import Workflow

DAYS = 90


class Scoreboard(View):
    days: int = DAYS
    items_completed: int
    items_that_worked: int
    items_awaiting_check: int
    approvals_given: int
    metric_then: float | None
    metric_now: float | None
    cost_usd: float

    def __str__(self) -> str:
        verdicts = f"{self.items_that_worked} worked, {self.items_awaiting_check} not yet checked"
        parts = [f"{count(self.items_completed, 'item')} completed ({verdicts})"]
        parts.append(f"{count(self.approvals_given, 'approval')} given")
        if self.metric_then is not None and self.metric_now is not None:
            parts.append(f"the metric went from {figure(self.metric_then)} to {figure(self.metric_now)}")
        return f"In {self.days} days: {'; '.join(parts)}; ${self.cost_usd:.2f} spent."


def scoreboard(workflow: Workflow) -> Scoreboard:
    start, today, metric = clock.now() - timedelta(DAYS), workflow.today(), workflow.config.primary_metric
    done = work_items.done_since(workflow.id, today - timedelta(DAYS))
    answers = decisions.answered_since(workflow.id, start)
    first_seen = workflows.registration(workflow.id).registered_at.astimezone(workflow.zone).date()
    # The week at its start may end a week early.
    values = measures.by_day(workflow, metric, DAYS + 15) if metric else {}
    return Scoreboard(
        items_completed=len(done),
        items_that_worked=sum(item.verdict == "worked" for item in done),
        items_awaiting_check=sum(item.verdict is None for item in done),
        approvals_given=sum(it.answer in ("approve", "test", "change") and it.state != "withdrawn" for it in answers),
        metric_then=_week_up_to(max(today - timedelta(DAYS), first_seen), values) if first_seen < today else None,
        metric_now=_week_up_to(today, values),
        cost_usd=charges.since(workflow.id, start).usd,
    )


def _week_up_to(day: date, values: dict[date, float]) -> float | None:
    """The mean of the last whole week that has values, if that is recent, so that the weekday does not matter."""
    last = max((it for it in values if timedelta(0) <= day - it <= timedelta(7)), default=None)
    return fmean(values[it] for it in values if timedelta(0) <= last - it < timedelta(7)) if last else None
