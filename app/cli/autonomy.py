from prefect_pulse.app.cli.arguments import Dir, Json
from prefect_pulse.app.cli.terminal import show, show_json
from prefect_pulse.app.editing import editing
from prefect_pulse.ledger import workflows
from prefect_pulse.workflow.pulse_block import Stop

MEANINGS: dict[Stop, str] = {
    "ask": "Ask first. Pulse prepares work, and asks before it runs any step.",
    "run": 'Run steps. Pulse may run steps with "effects": "none", and asks for the rest.',
    "edit": "Edit workflow. Pulse may run those steps and change the plan, and asks before anything outward.",
    "full": "Full. Pulse may also run outward steps. It still asks before a step that spends or is undeclared.",
}


def autonomy(reference: Dir, stop: Stop | None = None, /, *, json: Json = False) -> None:
    """
    Args:
        stop: Where to put the slider.
    """
    workflow = workflows.open_workflow(reference)
    if stop:
        with editing(workflow, f"Moved the slider to {stop}") as draft:
            draft.set_stop(stop)
    levels = workflows.open_by_id(workflow.id).config.pulse.autonomy
    if json:
        show_json({"stop": levels.stop, **levels.model_dump()})
    else:
        show(MEANINGS[levels.stop])
