"""What Prefect can say about the owner's deployments, for `pulse init`. Nothing of theirs is changed."""

import math
import re
from dataclasses import dataclass
from datetime import timedelta
from fnmatch import fnmatchcase
from itertools import islice, pairwise, takewhile
from pathlib import Path
from zoneinfo import ZoneInfo

from cronsim import CronSimError
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.schedules import CronSchedule, IntervalSchedule, RRuleSchedule
from prefect.client.schemas.sorting import FlowRunSort
from prefect.settings import get_current_settings

from prefect_pulse import clock
from prefect_pulse.errors import InputError
from prefect_pulse.policy.local_time import cron_times
from prefect_pulse.tasks.prefect_api import PAGE, logs_of, pages, with_subflows
from prefect_pulse.wording import suggest
from prefect_pulse.workflow.deployments import FLOWS

_TIMES_READ = 15_000
"""Enough for a schedule of every minute to reach its weekend."""
_HORIZON = timedelta(days=2 * 366)
_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_PREFECTS_OWN = re.compile(
    r"Beginning |Finished in state|Created |Submitt|Runner |Worker |Opening process|Process |Downloading flow code"
    r"|Completed submission|Starting flow run|Running \d+ deployment pull|All deployment steps| > Running "
)


@dataclass(frozen=True)
class Found:
    name: str
    every: str | None
    """The longest gap in its schedule."""
    source: str | None
    about_logs: str


def find_deployments(patterns: list[str]) -> list[Found]:
    with get_client(sync_client=True) as client:
        flows = {flow.id: flow.name for flow in pages(lambda offset: client.read_flows(limit=PAGE, offset=offset))}
        every = pages(lambda offset: client.read_deployments(limit=PAGE, offset=offset))
        known = {f"{flows[it.flow_id]}/{it.name}": it for it in every if flows[it.flow_id] not in FLOWS}
        chosen: dict[str, DeploymentResponse] = {}
        for pattern in patterns:
            matches = {name: known[name] for name in sorted(known) if name == pattern or fnmatchcase(name, pattern)}
            if not matches:
                hint = suggest(pattern, known) if known else "It has none: is PREFECT_API_URL set to your own server?"
                raise InputError(f'No deployment matches "{pattern}" on {_server()}. {hint}')
            chosen |= matches
        return [Found(name, _longest_gap(it), _source(it), _about_logs(client, it)) for name, it in chosen.items()]


def _server() -> str:
    return re.sub(r"//[^/@]*@", "//", str(get_current_settings().api.url))


def _longest_gap(deployment: DeploymentResponse) -> str | None:
    active = [it.schedule for it in deployment.schedules if it.active and not deployment.paused]
    gaps = [gap for schedule in active if (gap := _seconds_between(schedule))]
    if not gaps:
        return None
    minutes = math.ceil(min(gaps) / 60)
    return f"{minutes}m" if minutes % 60 else f"{minutes // 60}h"


def _seconds_between(schedule: object) -> float | None:
    now = clock.now()
    try:
        match schedule:
            case IntervalSchedule():
                return schedule.interval.total_seconds()
            case CronSchedule() if cron := _plain_cron(schedule):
                times = cron_times(cron, now, ZoneInfo("UTC"))
            case RRuleSchedule():
                times = schedule.to_rrule().xafter(now)
            case _:
                return None
        pairs = takewhile(lambda pair: pair[0] < now + _HORIZON, pairwise(islice(times, _TIMES_READ)))
        return max(((later - earlier).total_seconds() for earlier, later in pairs), default=None)
    except (CronSimError, OverflowError, ValueError):  # Prefect stores some rules that it cannot follow itself.
        return None


def _plain_cron(schedule: CronSchedule) -> str | None:
    """Its five usual fields, where they say the same. Prefect also takes nicknames, and seconds in a sixth field."""
    fields = _NICKNAMES.get(schedule.cron.strip().lower(), schedule.cron).split()[:5]
    if len(fields) < 5 or (not schedule.day_or and "*" not in (fields[2], fields[4])):
        return None
    return " ".join(fields)


def _source(deployment: DeploymentResponse) -> str | None:
    """Where its code is, if that is a folder on this machine."""
    pulled = [options.get("directory") for step in deployment.pull_steps or () for options in step.values()]
    folders = [Path(name) for name in (deployment.path, *pulled) if isinstance(name, str)]
    return next((str(folder) for folder in folders if folder.is_absolute() and folder.is_dir()), None)


def _about_logs(client: SyncPrefectClient, deployment: DeploymentResponse) -> str:
    ended = {"deployment_id": {"any_": [deployment.id]}, "end_time": {"is_null_": False}}
    runs = client.read_flow_runs(
        flow_run_filter=FlowRunFilter.model_validate(ended), sort=FlowRunSort.END_TIME_DESC, limit=1
    )
    if not runs:
        return "It has not run yet. Pulse will see what it logs to Prefect; print needs log_prints=True."
    lines = [log.message for run in with_subflows(client, runs[0]) for log in islice(logs_of(client, run), PAGE)]
    if not lines:
        return "Its logs cannot be seen: its last run sent none to Prefect. Pulse sees only how its runs end."
    if all(map(_PREFECTS_OWN.match, lines)):
        return "Its own output cannot be seen, only Prefect's lines and tracebacks. For print, set log_prints=True."
    return "Its logs can be seen."
