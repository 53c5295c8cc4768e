from prefect_pulse.app import owner
from prefect_pulse.app.cli.arguments import Dir, Json
from prefect_pulse.app.cli.now import report
from prefect_pulse.app.cli.terminal import show, show_json
from prefect_pulse.ledger import fixes, workflows


def fix(reference: Dir, /, *, json: Json = False) -> int:
    """Technical alone. At most 3 in any 24 hours, 3 hours apart; an early one is scheduled for its slot."""
    workflow = workflows.open_workflow(reference)
    outcome = owner.fix(workflow)
    if not isinstance(outcome, str):
        return report(outcome, json)
    if json:
        show_json({"started": False, "reason": outcome, "slot": fixes.slot(workflow.id)})
    else:
        show(outcome)
    return 0
