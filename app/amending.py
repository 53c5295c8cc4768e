"""What an owner can change as they answer: the draft, a step's or tool's effects, or the length of a test."""

from dataclasses import dataclass

from prefect_pulse.errors import InputError
from prefect_pulse.ledger import decisions, workflows
from prefect_pulse.ledger.tables import Decision
from prefect_pulse.policy.actions import MOST_TEST_RUNS, Action, CallTool, RunSteps, StartTest
from prefect_pulse.policy.permissions import MAX_PREPARED_BYTES
from prefect_pulse.tasks import files
from prefect_pulse.tasks.binding import as_it_stands, draft_of, still_holds
from prefect_pulse.workflow.folder import CONFIG, EDITED, PLAN, Workflow
from prefect_pulse.workflow.json_edit import set_value
from prefect_pulse.workflow.plan import Effects


@dataclass(frozen=True)
class Amendment:
    draft: bytes | None = None
    effects: Effects | None = None
    runs: int | None = None

    def __bool__(self) -> bool:
        return self != Amendment()


def amend(decision: Decision, option_id: str, amendment: Amendment, workflow: Workflow) -> None:
    """The decision is bound afresh to the owner's own edit, unless something else has changed as well."""
    option = decision.option(option_id)
    with files.turn_on(workflow.id) as folder:
        decision, action = decisions.get(decision.ref), option.action
        if decision.state != "open":
            return
        if action is None:
            raise InputError(f'"{option.id}" does nothing, so there is nothing to edit or declare.')
        held = still_holds(decision.question, decision.binding, workflow)
        writes: dict[str, bytes | str] = {}
        if amendment.runs is not None:
            action = _with_runs(action, amendment.runs)
        if amendment.draft is not None:
            action, draft = _with_draft(action, amendment.draft, decision, workflow)
            writes |= draft
        if amendment.effects and held:  # Otherwise it would vouch for a step that the owner has not seen.
            writes |= _declared(action, amendment.effects, workflow)
        folder.write(f"Your edits in answering {decision.ref}", writes, by_owner=True)
        edited = decision.question.with_action(option.id, action)
        question, binding = as_it_stands(edited, workflows.open_by_id(workflow.id))
        decisions.amend(decision, question, binding if held else "changed")


def undeclared(action: Action | None, workflow: Workflow) -> list[str]:
    """The steps that it runs, or the tool that it calls, whose effects the owner has yet to declare."""
    if isinstance(action, RunSteps):
        return [step.id for step in workflow.plan.steps if step.id in action.steps and step.effects is None]
    if isinstance(action, CallTool) and (server := workflow.config.mcp_servers.get(action.server)):
        return [action.tool] * (server.effects_of(action.tool) is None)
    return []


def _with_runs(action: Action, runs: int) -> Action:
    if not isinstance(action, StartTest) or not 1 <= runs <= MOST_TEST_RUNS:
        raise InputError(f'--runs goes with the answer "test", and is from 1 to {MOST_TEST_RUNS}.')
    return action.model_copy(update={"runs": runs})


def _with_draft(action: Action, text: bytes, decision: Decision, workflow: Workflow) -> tuple[Action, dict[str, bytes]]:
    draft = draft_of(action, workflow) if isinstance(action, RunSteps) else None
    if draft is None or not isinstance(action, RunSteps):
        raise InputError(f"{decision.ref} has no draft to edit.")
    if not text.strip() or len(text) > MAX_PREPARED_BYTES:
        raise InputError("The edited draft is empty, or over 1 MB. Nothing was done.")
    path = f"{EDITED}/{decision.ref}/{draft[0]}"
    return action.model_copy(update={"inputs": action.inputs | {draft[0]: path}}), {path: text}


def _declared(action: Action, effects: Effects, workflow: Workflow) -> dict[str, str]:
    names = undeclared(action, workflow)
    if len(names) != 1:
        raise InputError("--declare goes with the approval of one step or tool that does not declare its effects.")
    if isinstance(action, CallTool):
        place = ("mcp_servers", action.server, "tools", action.tool)
        return {CONFIG: set_value(workflow.text(CONFIG), place, effects)}
    index = [step.id for step in workflow.plan.steps].index(names[0])
    return {PLAN: set_value(workflow.text(PLAN), ("steps", index, "effects"), effects)}
