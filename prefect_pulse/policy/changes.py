"""What an edit to the workflow would do: whose runs it alters, and whether Pulse may make it at all."""

import json
from dataclasses import dataclass
from itertools import dropwhile

from prefect_pulse.errors import Refused
from prefect_pulse.policy.actions import EditFile
from prefect_pulse.workflow.config import Config
from prefect_pulse.workflow.folder import CONFIG, OWNER_FILES, PLAN, Workflow
from prefect_pulse.workflow.json_edit import set_value
from prefect_pulse.workflow.plan import Plan, Step
from prefect_pulse.workflow.privacy import Privacy
from prefect_pulse.workflow.reading import parse, read_text
from prefect_pulse.workflow.scripts import checks_of, code_files, is_code

_OWNERS_WORD = ("effects", "secrets", "variables", "hosts", "checks", "verify", "mcp_servers", "source")
_ONLY_BY_YES = ("run", "prompt", "deployment", "needs", "outputs", "quiet_for", "expect_every")
"""The owner declared a step's effects for what it ran, read and wrote then. The last two say what is a fault."""


@dataclass(frozen=True)
class Assessment:
    before: str
    after: str
    altered: list[Step]
    """The steps whose timing, input or parameters it alters."""
    why_only_by_yes: str | None = None
    is_tried: bool = True
    """Whether running the altered steps would show anything about it."""


def assess(edit: EditFile, workflow: Workflow) -> Assessment:
    """Refuses an edit that only the owner may make, or that would break the workflow."""
    target = Privacy(workflow).readable(edit.path)
    if not target.is_file() or str(target.relative_to(workflow.folder)) != edit.path:
        raise Refused(f"{edit.path} is not a file of the workflow, or is reached through a link.")
    before = read_text(target)
    if before.count(edit.old) != 1 or edit.old == edit.new:
        raise Refused(
            f"`old` must occur once in {edit.path}, not {before.count(edit.old)} times, and differ from `new`."
        )
    after = before.replace(edit.old, edit.new)
    if edit.path == PLAN:
        return _of_plan(before, after, workflow)
    if edit.path == CONFIG:
        return _of_schedules(before, after, workflow)
    return _of_code(edit.path, before, after, workflow)


def _of_code(path: str, before: str, after: str, workflow: Workflow) -> Assessment:
    steps, folder = workflow.plan.steps, workflow.folder
    users = [step for step in steps if path in code_files(step, folder)]
    if path in OWNER_FILES or not users or any(path in code_files(checks_of(step), folder) for step in steps):
        raise Refused(
            "Only the plan, schedules, a prompt or a step's script can be changed. For data, prepare the rows."
        )
    altered = _with_later_steps({step.id for step in users}, workflow.plan)
    if is_code(path) or any(step.prompt != path for step in users):
        return Assessment(before, after, altered, "it changes a script, and is untested", is_tried=False)
    return Assessment(before, after, altered)


def _of_schedules(before: str, after: str, workflow: Workflow) -> Assessment:
    config = parse(Config, after, CONFIG)
    old, new = json.loads(before), json.loads(after)
    if old | {"schedules": None} != new | {"schedules": None}:
        raise Refused(f'In {CONFIG}, only "schedules" can be changed.')
    changed = set(workflow.config.schedules) ^ set(config.schedules)
    altered = _with_later_steps({step.id for it in changed for step in workflow.plan.route(it.route)}, workflow.plan)
    # A prompt step in a normal run is outside the budget.
    why = "it changes how often a model is paid for" if any(step.prompt for step in altered) else None
    # Rebuilt from the original, so that not a byte of the rest can differ.
    return Assessment(before, set_value(before, ("schedules",), new.get("schedules", [])), altered, why, is_tried=False)


def _of_plan(before: str, after: str, workflow: Workflow) -> Assessment:
    old, new = workflow.plan, parse(Plan, after, PLAN)
    for route in (*new.routes, *(schedule.route for schedule in workflow.config.schedules)):
        new.route(route)
    was, now = ({step.id: step for step in plan.steps} for plan in (old, new))
    for step in now.values():
        _check_step(was.get(step.id) or Step(id=step.id, run="new"), step, workflow)
    reasons = [
        f'it {"adds" if name in now else "removes"} the step "{name}"' for name in sorted(was.keys() ^ now.keys())
    ]
    kept = [name for name in now if name in was]
    reasons += [
        f'it changes "{field}" of step "{name}"'
        for name in kept
        for field in _ONLY_BY_YES
        if getattr(was[name], field) != getattr(now[name], field)
    ]
    edited = {name for name in kept if was[name].model_copy(update={"title": now[name].title}) != now[name]}
    old_orders, new_orders = _orders(old), _orders(new)
    rerouted = {
        name
        for route in old_orders.keys() | new_orders.keys()
        if old_orders.get(route) != new_orders.get(route)
        for name in (*old_orders.get(route, ()), *new_orders.get(route, ()))
    }
    if any(now[name].prompt for name in rerouted & now.keys()):
        reasons.append("it changes how often a model is paid for")
    return Assessment(before, after, _with_later_steps(edited | rerouted, new), next(iter(reasons), None))


def _check_step(was: Step, now: Step, workflow: Workflow) -> None:
    for field in (field for field in _OWNERS_WORD if getattr(was, field) != getattr(now, field)):
        raise Refused(f'Only the owner sets "{field}" of a step. A new step has none.')
    # Declaring a file would make it public, and a prompt step writes whatever it declares.
    for path in {*now.needs, *now.outputs, now.prompt} - {*was.needs, *was.outputs, was.prompt, None}:
        Privacy(workflow).readable(path or "")
    taken = {*OWNER_FILES, *(name for step in workflow.plan.steps for name in code_files(step, workflow.folder))}
    for path in (path for path in now.outputs if path not in was.outputs and (path in taken or is_code(path))):
        raise Refused(f"{path} cannot be a step's output.")


def _orders(plan: Plan) -> dict[str | None, list[str]]:
    """Each way to run the plan. None is a run that names no route."""
    orders: dict[str | None, list[str]] = {name: steps for name, steps in plan.routes.items()}  # noqa: C416
    return orders | ({None: [step.id for step in plan.route(None)]} if len(plan.routes) <= 1 else {})


def _with_later_steps(names: set[str], plan: Plan) -> list[Step]:
    """A step's input is altered too if it needs an altered output, or comes later in a route and so may read one."""
    altered: set[str] = set()
    grown = set(names)
    while grown != altered:
        altered = set(grown)
        outputs = [output for step in plan.steps if step.id in altered for output in step.outputs]
        for step in plan.steps:
            if any(f"{a}/".startswith(f"{b}/") or f"{b}/".startswith(f"{a}/") for a in step.needs for b in outputs):
                grown.add(step.id)
        for order in _orders(plan).values():
            grown.update(list(dropwhile(lambda name: name not in grown, order)))
    return [step for step in plan.steps if step.id in altered]
