from prefect_pulse.app import owner
from prefect_pulse.app.cli.arguments import Dir, Json
from prefect_pulse.app.cli.now import report
from prefect_pulse.app.cli.terminal import show, show_json
from prefect_pulse.ledger import fixes, workflows


def fix(reference: Dir, /, *, json: Json = False) -> int:
    """It runs Technical alone, at most 3 times in any 24 hours and 3 hours apart. An early one waits for its slot."""
    workflow = workflows.open_workflow(reference)
    outcome = owner.fix(workflow)
    if not isinstance(outcome, str):
        return report(outcome, json)
    if json:
        show_json({"started": False, "reason": outcome, "slot": fixes.slot(workflow.id)})
    else:
        show(outcome)
    return 0
