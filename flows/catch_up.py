"""Whether a schedule's run goes ahead. After downtime only its latest time does, and a doubtful send asks first."""

from datetime import datetime
from typing import NamedTuple

from prefect_pulse import clock
from prefect_pulse.errors import InputError
from prefect_pulse.ledger import decisions, outbox, rewinds, schedules
from prefect_pulse.ledger.database import writing
from prefect_pulse.policy.actions import Option, Question, RunSteps
from prefect_pulse.policy.catch_up import must_ask
from prefect_pulse.policy.modules import TECHNICAL
from prefect_pulse.tasks.binding import as_it_stands
from prefect_pulse.wording import listing, moment
from prefect_pulse.workflow.config import Schedule
from prefect_pulse.workflow.folder import Workflow
from prefect_pulse.workflow.plan import Step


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
    doubt, standing = _doubt(workflow, schedule, steps, due), None
    with writing():
        outbox.clear_alarm(workflow.id, alarm)
        for earlier in (it for it in decisions.in_state(workflow.id, "open") if it.key.startswith(key)):
            if doubt and doubt.is_lasting and earlier.question.title == doubt.title:
                standing = earlier
            else:
                decisions.withdraw(workflow.id, earlier.key, "A later time of the schedule has come.")
    if not doubt:
        return None
    late = RunSteps(steps=[step.id for step in steps], purpose="late")
    question = Question(
        kind="approval",
        key=f"{key}{due.isoformat()}",
        title=doubt.title,
        body=doubt.body,
        options=[Option(id="approve", label="Run it now", action=late), Option(id="reject", label="Skip this one")],
    )
    decision = standing or decisions.ask(workflow.id, TECHNICAL, *as_it_stands(question, workflow))
    schedules.claim(workflow, schedule, now)
    return f"{doubt.cause}, so you are asked in {decision.ref}."


class _Doubt(NamedTuple):
    cause: str
    title: str
    body: str
    is_lasting: bool = False
    """It is the same doubt at every time of the schedule, so it is asked once."""


def _doubt(workflow: Workflow, schedule: Schedule, steps: list[Step], due: datetime) -> _Doubt | None:
    senders = (step.id for step in steps if workflow.effects_of(step) != "none")
    if forgetful := rewinds.may_repeat_themselves(workflow.id, senders):
        body = (
            f"The folder came back from a backup, and so did any record in it of what was sent. So {listing(forgetful)}"
            " may do again what was done after that backup. Bring such a record up to date first."
        )
        return _Doubt(
            "Its folder came from a backup", f'Run "{schedule.id}" from the restored folder?', body, is_lasting=True
        )
    if must_ask([workflow.effects_of(step) for step in steps], due, clock.now()):
        body = f"It was due on {moment(due, workflow.zone)}, over 12 hours ago, and it may reach outside the folder."
        return _Doubt("It is over 12 hours late", f'Run "{schedule.id}" late?', body)
    return None
