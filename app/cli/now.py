from prefect_pulse.app import owner
from prefect_pulse.app.cli.arguments import Dir, Json
from prefect_pulse.app.cli.terminal import show_json, show_summary
from prefect_pulse.ledger import workflows
from prefect_pulse.ledger.tables import Pass
from prefect_pulse.ledger.views.status import status
from prefect_pulse.policy.modules import module_named


def now(reference: Dir, /, *, module: str | None = None, json: Json = False) -> int:
    """
    Args:
        module: Run this one alone, whether or not it is due: drift, goal-work, architecture or technical.
    """
    workflow = workflows.open_workflow(reference)
    return report(owner.run_now(workflow, module_named(module) if module else None), json)


def report(finished: Pass, json: bool) -> int:
    workflow = workflows.open_by_id(finished.workflow_id)
    summary = status(workflow, finished)
    if json:
        show_json(summary)
    else:
        show_summary(summary, workflow.zone)
    return int(finished.status == "failed")
