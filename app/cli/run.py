from prefect_pulse.app import owner
from prefect_pulse.app.cli.arguments import Dir, Json, pairs
from prefect_pulse.app.cli.terminal import show, show_json
from prefect_pulse.ledger import concerns, runs, workflows
from prefect_pulse.ledger.tables import Run
from prefect_pulse.policy.runs import GOOD
from prefect_pulse.wording import duration

LINES_SHOWN = 15


def run(
    reference: Dir,
    /,
    *,
    route: str | None = None,
    step: str | None = None,
    param: list[str] | None = None,
    json: Json = False,
) -> int:
    """
    Args:
        route: Needed when the plan has several.
        step: Run this step alone.
        param: NAME=VALUE for a parameter that a step declares. Can be repeated.
    """
    return report(owner.run(workflows.open_workflow(reference), route, step, {**pairs(param, "--param")}), json)


def report(finished: Run, json: bool) -> int:
    steps = runs.steps_of(finished)
    leads = [lead for lead in concerns.leads(finished.workflow_id) if lead.last_seen_at >= finished.started_at]
    if json:
        shown = [step.model_dump(include={"step", "status", "reason", "seconds", "excerpt"}) for step in steps]
        noted = [{"step": lead.step, "text": lead.text} for lead in leads]
        show_json({"id": finished.ref, "status": finished.status, "steps": shown, "concerns": noted})
        return int(finished.status not in GOOD)
    for step in steps:
        took = f" ({duration(step.seconds)})" if step.seconds is not None else ""
        why = step.reason.removeprefix(f"was {step.status}: ")
        show(f"{step.step}: {step.status}{took}{f', {why}' if why else ''}", "", "  ")
        for line in step.excerpt.rstrip().splitlines()[-LINES_SHOWN:]:
            show(line, "  | ", "  | ")
    for lead in leads:
        show(f"Concern from {lead.step}: {lead.text}", "", "  ")
    show(f"Run {finished.ref}: {finished.status}.")
    return int(finished.status not in GOOD)
