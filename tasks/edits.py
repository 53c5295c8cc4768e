"""The new text of an owner's file after an action."""

from prefect_pulse.policy.actions import RewireNeed, SetRule
from prefect_pulse.policy.drift import path_pattern
from prefect_pulse.workflow import soul_edit
from prefect_pulse.workflow.folder import PLAN, SOUL, Workflow
from prefect_pulse.workflow.json_edit import set_value
from prefect_pulse.workflow.plan import Plan
from prefect_pulse.workflow.reading import parse


def rewired_plan(workflow: Workflow, action: RewireNeed) -> str:
    """The need follows the rename, and so do the step's commands where they name the file."""
    text = workflow.text(PLAN)
    plan = parse(Plan, text, PLAN)
    step = plan.step(action.step)
    values: dict[tuple[str | int, ...], str | None] = {("run",): step.run, ("verify",): step.verify}
    values |= {("checks", index): check for index, check in enumerate(step.checks)}
    values |= {("needs", index): need for index, need in enumerate(step.needs) if need == action.old}
    for place, value in values.items():
        if value and (renamed := path_pattern(action.old).sub(lambda _: action.new, value)) != value:
            text = set_value(text, ("steps", plan.steps.index(step), *place), renamed)
    return text


def edited_soul(workflow: Workflow, action: SetRule) -> str:
    text = workflow.text(SOUL)
    match action.how:
        case "confirm":
            return soul_edit.confirm_rule(text, action.rule, workflow.today())
        case "remove":
            return soul_edit.remove_rule(text, action.rule)
        case "reword":
            return soul_edit.reword_rule(text, action.rule, action.wording or "", workflow.today())
