from typing import Annotated

from cyclopts import Parameter

from prefect_pulse import clock
from prefect_pulse.app.cli.arguments import Dir, Json
from prefect_pulse.app.cli.terminal import show, show_json
from prefect_pulse.app.editing import set_schedule
from prefect_pulse.errors import InputError
from prefect_pulse.ledger import workflows
from prefect_pulse.ledger.views.status import status
from prefect_pulse.ledger.views.summary import next_line
from prefect_pulse.policy.local_time import cron_times
from prefect_pulse.policy.schedule import overridden_by_guards
from prefect_pulse.wording import duration, moment


def schedule(
    reference: Dir,
    /,
    *,
    cron: Annotated[str | None, Parameter(alias="--pin")] = None,
    unpin: bool = False,
    timezone: str | None = None,
    min_interval: str | None = None,
    max_interval: str | None = None,
    json: Json = False,
) -> None:
    """With no flags, it shows when passes and normal runs come next.

    Args:
        cron: Pin passes to these times, such as "0 7 * * MON,THU". The guards and early runs still apply.
        unpin: Let Pulse pick its own times again.
        timezone: Such as Europe/Paris.
        min_interval: The least time between automatic passes: 24h or more.
        max_interval: The most time without a pass: 168h or less.
    """
    if cron and unpin:
        raise InputError("Give --cron or --unpin, not both.")
    workflow = workflows.open_workflow(reference)
    mode = "fixed" if cron else "self" if unpin else None
    guards = {"min_interval": min_interval, "max_interval": max_interval}
    if set_schedule(workflow, mode=mode, cron=cron, timezone=timezone, **guards):
        workflow = workflows.open_by_id(workflow.id)

    settings, seen, now = workflow.config.pulse.schedule, status(workflow), clock.now()
    warning, pinned = overridden_by_guards(settings, now), settings.cron if settings.mode == "fixed" else None
    runs = {it.id: next(cron_times(it.cron, now, workflow.zone_of(it))) for it in workflow.config.schedules}
    if json:
        shown = {"mode": settings.mode, "cron": pinned, "timezone": str(workflow.zone), "warning": warning}
        show_json({**shown, "next_pulse": seen.next_pulse, "next_runs": runs})
        return
    least, most = (duration(gap.total_seconds()) for gap in (settings.min_interval, settings.max_interval))
    how = f'Passes are pinned to "{pinned}"' if pinned else "Pulse picks its own times"
    show(f"{how}, {least} to {most} apart ({workflow.zone}).")
    for line in filter(None, (warning, next_line(seen, workflow.zone))):
        show(line)
    for name, at in runs.items():
        show(f'Next run of "{name}": {moment(at, workflow.zone)}.')
