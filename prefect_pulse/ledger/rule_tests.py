"""Tests of a rule's variant. Each ends by itself, and is then judged like any work item."""

from datetime import timedelta

from sqlmodel import select

from prefect_pulse import clock
from prefect_pulse.errors import Refused
from prefect_pulse.ledger import news, outbox, timer
from prefect_pulse.ledger.database import reading, writing
from prefect_pulse.ledger.tables import RuleTest, WorkItem
from prefect_pulse.policy.actions import StartTest
from prefect_pulse.wording import count, one_line
from prefect_pulse.workflow.folder import Workflow

SHORTEST_WINDOW_DAYS = 7


def start(workflow: Workflow, action: StartTest) -> WorkItem:
    primary = workflow.config.primary_metric
    with writing() as session:
        if under_way(workflow, action.route):
            raise Refused("Another rule is under test on that route. Their effects could not be told apart.")
        item = WorkItem(
            workflow_id=workflow.id,
            status="in_progress",
            title=f"Test for {count(action.runs, 'run')}: {action.wording}",
            detail=f'In place of the rule "{one_line(action.rule, 200)}", which binds again afterwards.',
            metric=primary.id if primary else "goal",
        )
        session.add(item)
        session.flush()
        terms = action.model_dump(exclude={"kind"})
        session.add(RuleTest(workflow_id=workflow.id, item_id=item.id, runs_left=action.runs, **terms))
    return item


def active(workflow_id: str) -> list[RuleTest]:
    with reading() as session:
        return list(session.exec(select(RuleTest).where(RuleTest.workflow_id == workflow_id, RuleTest.runs_left > 0)))


def under_way(workflow: Workflow, route: str | None) -> RuleTest | None:
    """The test that a run of this route is part of. One whose rule the owner has since edited no longer applies."""
    rules, only = {rule.text for rule in workflow.soul.rules}, next(iter(workflow.plan.routes), None)
    return next((it for it in active(workflow.id) if it.rule in rules and (it.route or only) == (route or only)), None)


def count_run(workflow: Workflow, test: RuleTest) -> None:
    today = workflow.today()
    with writing() as session:
        row = session.get_one(RuleTest, test.id)
        row.runs_left, row.first_run_on = row.runs_left - 1, row.first_run_on or today
        if row.runs_left:
            return
        # The last run gets as long to show its effect as each of the others had.
        span = (today - row.first_run_on).days
        item = session.get_one(WorkItem, row.item_id)
        item.days = max(SHORTEST_WINDOW_DAYS, span + span // max(1, row.runs - 1))
        item.status, item.since, item.updated_at = "done", row.first_run_on, clock.now()
        item.check_at = row.first_run_on + timedelta(item.days)
        item.detail = f'It ended on {today}. The rule "{one_line(row.rule, 200)}" stands, unless you change it.'
        text = f"The test {item.ref} has ended, and the rule binds again. Its verdict comes on {item.check_at}."
        news.tell(workflow.id, f"the end of test {item.ref}", text)
        timer.request_early(workflow.id, "a test of a rule has ended")


def drop_outdated(workflow: Workflow) -> None:
    rules = {rule.text for rule in workflow.soul.rules}
    for test in (test for test in active(workflow.id) if test.rule not in rules):
        abandon(test, "Its rule was edited.")


def abandon(test: RuleTest, why: str) -> None:
    with writing() as session:
        session.get_one(RuleTest, test.id).runs_left = 0
        item = session.get_one(WorkItem, test.item_id)
        item.status, item.detail, item.updated_at = "dropped", why, clock.now()
        text = f'The test of "{one_line(test.wording, 100)}" was stopped, and the rule binds again. {why}'
        news.tell(test.workflow_id, f"the end of test {item.ref}", text)
        outbox.post(test.workflow_id, "test", text)
