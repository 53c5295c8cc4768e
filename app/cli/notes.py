from prefect_pulse.app.cli.arguments import Dir, Json
from prefect_pulse.app.cli.terminal import heading, show, show_json
from prefect_pulse.ledger import recovery, workflows
from prefect_pulse.ledger.views.history import review_history
from prefect_pulse.policy.modules import TITLES, module_named
from prefect_pulse.wording import count, moment


def notes(
    reference: Dir, /, *, module: str | None = None, run: str | None = None, limit: int = 3, json: Json = False
) -> None:
    """
    Args:
        module: Only this one: drift, goal-work, architecture or technical.
        run: Only this pass, such as p12.
        limit: How many for each module, up to 50.
    """
    workflow = workflows.open_workflow(reference)
    recovery.sweep(workflow.id)
    wanted = [module_named(module)] if module else list(TITLES)
    history = {name: found for name, found in review_history(workflow.id, limit, run).items() if name in wanted}
    if json:
        show_json(history)
        return
    for name, found in history.items():
        heading(TITLES[name])
        for note in found:
            when = f", {moment(note.at, workflow.zone)}" if note.at else ""
            show(f"{note.run}{when}: {note.status}, {count(note.requests, 'request')}. {note.reason}", "  - ", "    ")
            if note.note != note.reason:
                show(note.note, "      ", "      ")
        if not found:
            show("No review yet.", "  ")
