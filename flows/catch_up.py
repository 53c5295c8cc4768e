"""Whether a schedule's run goes ahead. After downtime only its latest time does, and a late send asks first."""

from prefect_pulse import clock
from prefect_pulse.errors import InputError
from prefect_pulse.ledger import decisions, outbox, schedules
from prefect_pulse.ledger.database import writing
from prefect_pulse.policy.actions import Option, Question, RunSteps
from prefect_pulse.policy.catch_up import must_ask
from prefect_pulse.policy.modules import TECHNICAL
from prefect_pulse.tasks.binding import as_it_stands
from prefect_pulse.wording import moment
from prefect_pulse.workflow.config import Schedule
from prefect_pulse.workflow.folder import Workflow


def catch_up(workflow: Workflow, schedule: Schedule) -> str | None:
    """Returns why nothing is to run, if nothing is. Otherwise the run claims the time as it starts."""
    now, key, alarm = clock.now(), f"late/{schedule.id}/", schedules.CANNOT_RUN + schedule.id
    due = schedules.due(workflow, schedule, now)
    if due is None:
        return "Its latest time has been dealt with."
    try:
        steps = workflow.plan.steps_of(schedule.route, None)
    except InputError as error:
        outbox.raise_alarm(workflow.id, alarm, f'The schedule "{schedule.id}" cannot run. {error}')
        schedules.claim(workflow, schedule, now)
        raise
    with writing():
        outbox.clear_alarm(workflow.id, alarm)
        for earlier in (it for it in decisions.in_state(workflow.id, "open") if it.key.startswith(key)):
            decisions.withdraw(workflow.id, earlier.key, "A later time of the schedule has come.")
    if not must_ask([workflow.effects_of(step) for step in steps], due, now):
        return None
    late = RunSteps(steps=[step.id for step in steps], purpose="late")
    question = Question(
        kind="approval",
        key=f"{key}{due.isoformat()}",
        title=f'Run "{schedule.id}" late?',
        body=f"It was due on {moment(due, workflow.zone)}, over 12 hours ago, and it may reach outside the folder.",
        options=[Option(id="approve", label="Run it now", action=late), Option(id="reject", label="Skip this one")],
    )
    decision = decisions.ask(workflow.id, TECHNICAL, *as_it_stands(question, workflow))
    schedules.claim(workflow, schedule, now)
    return f"It is over 12 hours late, so you are asked in {decision.ref}."
