from prefect_pulse.app.cli.arguments import Dir, Json
from prefect_pulse.app.cli.terminal import heading, show, show_json
from prefect_pulse.ledger import workflows
from prefect_pulse.ledger.views.upkeep import IssueView, RepairView, issue_lists, week
from prefect_pulse.wording import moment, printable
from prefect_pulse.workflow.folder import Workflow


def issues(reference: Dir, /, *, json: Json = False) -> None:
    """It lists the open ones, then the last 50 that were closed, each with its latest repair and the diff."""
    workflow = workflows.open_workflow(reference)
    found = issue_lists(workflow)
    if json:
        show_json(found)
        return
    show(str(week(workflow.id)))
    for title, listed in (("Open", found.open), ("Closed", found.closed)):
        if listed:
            heading(title)
        for issue in listed:
            _show_issue(issue, workflow)


def _show_issue(issue: IssueView, workflow: Workflow) -> None:
    ending = f" ({issue.disposition.replace('_', ' ')})" if issue.disposition else ""
    show(f"{moment(issue.began_at, workflow.zone)}: {issue.title}{ending}", "  - ", "    ")
    if issue.resolution:
        show(issue.resolution, "      ", "      ")
    if issue.repair:
        _show_repair(issue.repair)


def _show_repair(repair: RepairView) -> None:
    show(f"Repair {repair.id} is {repair.state.replace('_', ' ')}. {repair.outcome or repair.seen}", "      ", "      ")
    for line in printable(repair.diff).splitlines():  # not wrapped
        print(f"        {line}")
    if repair.can_keep:
        show(f"To write it into your files: pulse keep {repair.id}", "      ")
    if repair.can_undo:
        show(f"To take it back: pulse undo {repair.id}", "      ")
