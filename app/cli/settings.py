from prefect_pulse.app.cli.arguments import Dir, Flag, Json
from prefect_pulse.app.cli.terminal import show, show_json, show_undo
from prefect_pulse.app.editing import set_settings
from prefect_pulse.errors import InputError
from prefect_pulse.ledger import charges, workflows
from prefect_pulse.policy.modules import TITLES, module_named


def settings(
    reference: Dir,
    /,
    *,
    on: Flag = False,
    off: Flag = False,
    per_pass: float | None = None,
    per_month: float | None = None,
    automatic: list[str] | None = None,
    manual: list[str] | None = None,
    json: Json = False,
) -> None:
    """With no flags, it shows them.

    Args:
        on: Turn Pulse on for this workflow.
        off: Turn it off. That stops passes and fix runs, not normal runs.
        per_pass: The most that one pass may spend, in dollars.
        per_month: The most that Pulse may spend in a calendar month, in dollars.
        automatic: A module that runs whenever it is due: drift, architecture or technical.
        manual: A module that runs only when you name it, with pulse now --module.
    """
    by_itself, by_hand = (dict.fromkeys(map(module_named, names or ())) for names in (automatic, manual))
    if (on and off) or by_itself.keys() & by_hand.keys():
        raise InputError("Give --on or --off, and --automatic or --manual for a module, not both.")
    workflow = workflows.open_workflow(reference)
    modules = {module: module in by_itself for module in by_itself | by_hand}
    change = set_settings(workflow, on if on or off else None, per_pass, per_month, modules)
    block, spent = workflows.open_by_id(workflow.id).config.pulse, charges.this_month(workflow).usd
    if json:
        show_json(block.model_dump(include={"enabled", "budget", "run_automatically"}) | {"month_cost_usd": spent})
        return
    show(f"Pulse is {'on' if block.enabled else 'off'}.")
    budget = block.budget
    show(f"Budget: ${budget.per_pass_usd:.2f} a pass, ${budget.per_month_usd:.2f} a month (${spent:.2f} spent).")
    for name, is_on in block.run_automatically:
        show(f"{TITLES[module_named(name)]} runs {'whenever it is due' if is_on else 'only when you name it'}.")
    if change:
        show_undo(change)
