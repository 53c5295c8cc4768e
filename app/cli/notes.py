from prefect_pulse.app.cli.arguments import Dir, Json
from prefect_pulse.app.cli.terminal import heading, show, show_json
from prefect_pulse.errors import InputError
from prefect_pulse.ledger import recovery, workflows
from prefect_pulse.ledger.views.notes import ReviewNote, review_history
from prefect_pulse.ledger.views.reports import Report, report_text, reports
from prefect_pulse.policy.modules import TITLES, module_named
from prefect_pulse.wording import count, moment
from prefect_pulse.workflow.folder import Workflow


def notes(
    reference: Dir,
    /,
    *,
    module: str | None = None,
    run: str | None = None,
    limit: int = 3,
    report: str | None = None,
    json: Json = False,
) -> None:
    """
    Args:
        module: Only this one: drift, goal-work, architecture or technical.
        run: Only this pass, such as p12.
        limit: How many for each module, up to 50.
        report: Print this old Markdown report instead, by its path from pulse/.
    """
    workflow = workflows.open_workflow(reference)
    if report is not None:
        if module or run:
            raise InputError("An old report belongs to no module or pass. Give --report without --module and --run.")
        _show_report(workflow, report, json)
        return
    recovery.sweep(workflow.id)
    wanted = [module_named(module)] if module else list(TITLES)
    history = {name: found for name, found in review_history(workflow.id, limit, run).items() if name in wanted}
    old_reports = [] if module or run else reports(workflow)
    if json:
        show_json(history | {"reports": old_reports})
        return
    for name, found in history.items():
        _list_notes(workflow, TITLES[name], found)
    if old_reports:
        _list_reports(workflow, old_reports)


def _list_notes(workflow: Workflow, title: str, found: list[ReviewNote]) -> None:
    heading(title)
    for note in found:
        when = f", {moment(note.at, workflow.zone)}" if note.at else ""
        show(f"{note.run}{when}: {note.status}, {count(note.requests, 'request')}. {note.reason}", "  - ", "    ")
        if note.note != note.reason:
            show(note.note, "      ", "      ")
        for lookup in note.lookups:
            show(lookup, "      ", "        ")
    if not found:
        show("No review yet.", "  ")


def _list_reports(workflow: Workflow, found: list[Report]) -> None:
    heading("Old reports")
    for report in found:
        show(f"{report.at.astimezone(workflow.zone):%Y-%m-%d}  {report.name}", "  - ", "    ")
    show(f"To read one: pulse notes {workflow.id} --report NAME", "  ")


def _show_report(workflow: Workflow, name: str, json: bool) -> None:
    text = report_text(workflow, name)
    if json:
        show_json({"name": name, "text": text})
    else:
        print(text.rstrip("\n"))
