"""Goal Work: what would move the metric? Code does its part first, then the model takes one turn."""

from importlib.resources import files

from prefect_pulse.flows import seat
from prefect_pulse.flows.actions import attempt
from prefect_pulse.flows.goal_work.follow_up import check_items
from prefect_pulse.flows.review import Review, module_flow
from prefect_pulse.flows.unconfirmed_rules import ask_about_unconfirmed_rules
from prefect_pulse.ledger import changes, news, reviews, rule_tests, work_items
from prefect_pulse.ledger.reviews import Result
from prefect_pulse.ledger.views import measures
from prefect_pulse.ledger.views.status import Goal, goal
from prefect_pulse.policy.actions import WriteWork
from prefect_pulse.policy.modules import GOAL_WORK
from prefect_pulse.wording import count, listing
from prefect_pulse.workflow.folder import BREAKDOWNS, digest

_WAITING = "Goal Work finding the gap and doing the work: drafts, research, extra runs and challenges to rules."


@module_flow(GOAL_WORK)
def goal_work(review: Review) -> None:
    """Gives verdicts, breaks the metric down and asks about unconfirmed rules. Then the model does the work."""
    workflow = review.workflow
    rule_tests.drop_outdated(workflow)
    work_items.release_stranded(workflow.id)
    checked = check_items(workflow)
    unread = news.unread(workflow.id, by_model=True)
    reviews.read_news(review.row, unread[0].id if unread else news.last_id(workflow.id))
    breakdown = _save_breakdown(review)
    asked = ask_about_unconfirmed_rules(review)
    if not seat.is_taken() or (checked and not unread):  # A check that only moved its date is nothing to think about.
        said = [_standing(goal(workflow))]
        said += [f"Checked {listing(checked)}."] * bool(checked)
        said += ["The breakdown is up to date."] * bool(breakdown)
        said += [f"Asked about {count(asked, 'unconfirmed rule')}."] * bool(asked)
        reviews.record_result(review.row, Result(" ".join(said), waiting=None if seat.is_taken() else _WAITING))
        return

    from prefect_pulse.flows.goal_work.brief import brief
    from prefect_pulse.flows.goal_work.tools import tools_for

    prompt = files(__package__).joinpath("prompt.md").read_text()
    seat.thinker()(review, prompt, brief(review, unread, breakdown), tools_for(workflow))


def _standing(goal: Goal) -> str:
    state = goal.state.replace("_", " ").replace("no target", "without a target")
    return f"The runs are {state}." if goal.of_the_runs else f"The goal is {state}."


def _save_breakdown(review: Review) -> str | None:
    """Of the primary metric, or the owner's first if that one is built in. It is announced when its findings change."""
    workflow = review.workflow
    metrics = filter(None, (workflow.config.primary_metric, *workflow.config.metrics))
    metric = next((metric for metric in metrics if not metric.is_built_in), None)
    if metric is None:
        return None
    from prefect_pulse.metrics.breakdown import break_down

    found = break_down(metric, measures.values(workflow, metric))
    if not found.comparisons:
        return None
    path = f"{BREAKDOWNS}/{metric.id}.md"
    key = f"{path}/{digest(str(sorted((it.dimension, it.group, it.direction) for it in found.differences)))}"
    headline = None if changes.last_state(workflow.id, key) else f"Breakdown: {found.headline}"
    attempt(WriteWork(path=path, content=found.markdown(), headline=headline, key=key), review)
    return found.headline
