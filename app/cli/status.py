from prefect_pulse.app.cli.arguments import Dir, Json
from prefect_pulse.app.cli.terminal import heading, show, show_json, show_summary
from prefect_pulse.errors import InputError
from prefect_pulse.ledger import workflows
from prefect_pulse.ledger.views import status as view
from prefect_pulse.ledger.views.summary import next_line
from prefect_pulse.wording import count


def status(reference: Dir | None = None, /, *, json: Json = False) -> None:
    """With no DIR, it lists every workflow."""
    if reference is None:
        _list_all(json)
        return
    workflow = workflows.open_workflow(reference)
    if json:
        show_json(view.status(workflow))
    else:
        show_summary(view.status(workflow), workflow.zone, with_rules=True)


def _list_all(json: bool) -> None:
    found, unreadable = [], []
    for row in workflows.registered():
        try:
            workflow = workflows.open_by_id(row.id)
        except InputError as error:
            unreadable.append({"id": row.id, "folder": row.folder, "error": str(error)})
        else:
            found.append((view.status(workflow), workflow.zone))
    if json:
        show_json([*(it for it, _ in found), *unreadable])
        return
    for it, zone in found:
        heading(f"{it.id} ({it.folder})")
        waiting = f"{count(len(it.needs_you), 'decision')} for you, {count(len(it.issues.open), 'open issue')}"
        show(f"Goal: {it.goal.state.replace('_', ' ')}. {waiting}.", "  ")
        for alarm in it.alarms:
            show(alarm, "  ", "  ")
        if it.last_run:
            show(f"Last run: {it.last_run.status}.", "  ")
        show(next_line(it, zone), "  ", "  ")
    for problem in unreadable:
        heading(f"{problem['id']} ({problem['folder']})")
        show(f"{problem['error']} If it is gone for good: pulse forget {problem['id']}", "  ", "  ")
    if not found and not unreadable:
        show("No workflows yet. Try pulse demo, or pulse init DIR --command CMD.")
