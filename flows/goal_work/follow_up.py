"""At an item's check date code, and not the model, says what it did to its metric."""

from datetime import timedelta

from prefect_pulse.ledger import work_items
from prefect_pulse.ledger.tables import WorkItem
from prefect_pulse.ledger.views import measures
from prefect_pulse.wording import listing, one_line
from prefect_pulse.workflow.folder import Workflow

WAIT_FOR_DATA = timedelta(days=2)


def check_items(workflow: Workflow) -> list[str]:
    """Returns what became of each item that was due."""
    return [_check(item, workflow) for item in work_items.to_check(workflow.id, workflow.today())]


def _check(item: WorkItem, workflow: Workflow) -> str:
    metric = next((metric for metric in workflow.config.metrics if metric.id == item.metric), None)
    if metric is None or item.since is None:
        work_items.record_verdict(item, "unclear", {"reason": "No metric measures it."})
        return f"{item.ref}: unclear"
    from prefect_pulse.metrics.effect import days_looked_back, judge_effect

    days, today = item.days or work_items.USUAL_DAYS, workflow.today()
    values = measures.by_day(workflow, metric, days_looked_back(days) + (today - item.since).days + 1)
    whole_days = {day: value for day, value in values.items() if day < today}
    effect = judge_effect(whole_days, item.since, days, metric.kind, metric.direction, today)
    if effect.verdict == "too_early":
        work_items.put_off(item, today + WAIT_FOR_DATA)
    else:
        said = [effect.reason]
        if others := [f'"{one_line(other.title, 50)}"' for other in work_items.overlapping(item)]:
            said.append(f"It shares this result with {listing(others)}.")
        said += ["This is evidence, not proof of cause."] * (effect.verdict != "unclear")
        work_items.record_verdict(
            item, effect.verdict, effect.model_dump(exclude={"verdict"}) | {"reason": " ".join(said)}
        )
    return f"{item.ref}: {effect.verdict.replace('_', ' ')}"
