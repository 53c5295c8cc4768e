from prefect_pulse.app.cli.arguments import Dir, Json
from prefect_pulse.app.cli.terminal import show, show_json, show_undo
from prefect_pulse.app.editing import STOP_MEANINGS, set_stop
from prefect_pulse.ledger import workflows
from prefect_pulse.wording import listing
from prefect_pulse.workflow.pulse_block import STOPS, Stop


def autonomy(reference: Dir, stop: Stop | None = None, /, *, json: Json = False) -> None:
    """
    Args:
        stop: Where to put the slider. ask: Pulse asks before it runs any step. run: it may run steps that have no
            effects. edit: it may also change the plan. full: it may also run outward steps.
    """
    workflow = workflows.open_workflow(reference)
    change = set_stop(workflow, stop) if stop else None
    levels = workflows.open_by_id(workflow.id).config.pulse.autonomy
    if json:
        show_json({"stop": levels.stop, **levels.model_dump()})
        return
    show(". ".join(STOP_MEANINGS[levels.stop]))
    if beyond := sorted(f'"{level}"' for level in levels.automatic - STOPS[levels.stop]):
        show(f'Beyond that stop, workflow.json sets {listing(beyond)} to "auto".')
    if stop:
        show_undo(change)
