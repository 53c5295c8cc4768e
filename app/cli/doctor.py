from collections.abc import Callable
from functools import partial

from prefect_pulse.app.cli.arguments import Json
from prefect_pulse.app.cli.check import problems
from prefect_pulse.app.cli.terminal import show, show_json
from prefect_pulse.deployments import embedded
from prefect_pulse.deployments.connection import connected
from prefect_pulse.errors import PulseError
from prefect_pulse.ledger import database, leases, outbox, platform_register, serving, whereabouts, workflows
from prefect_pulse.settings import settings
from prefect_pulse.wording import count

Check = Callable[[], str]


def doctor(*, notify: bool = False, json: Json = False) -> int:
    """It exits 1 if something that is set up does not work. The model is sent one request of a few tokens.

    Args:
        notify: Also send a test notice.
    """
    found = [_ask("Ledger", _ledger)]
    if found[0]["ok"]:  # Every other check needs it, and would only repeat its error.
        found += _the_rest(notify)
    if json:
        show_json(found)
    for it in () if json else found:
        show(f"{it['name']}: {it['text']}", "ok      " if it["ok"] else "FAILED  ", " " * 8)
    return int(not all(it["ok"] for it in found))


def _the_rest(notify: bool) -> list[dict[str, object]]:
    found = [_ask("Sandbox", _sandbox)]
    try:
        with connected():
            checks: dict[str, Check] = {"Prefect": _server, "Service": _service, "Model": _model}
            checks["Notifier"] = partial(_notifier, None, notify)
            for row in (row for row in workflows.registered() if _is_in_sight(row.id)):
                checks[f"Workflow {row.id}"] = partial(_workflow, row.id, notify)
            found += [_ask(name, check) for name, check in checks.items()]
    except PulseError as error:
        found.append({"name": "Prefect", "ok": False, "text": str(error)})
    return [*found, _ask("Platform", _platform)]


def _is_in_sight(workflow_id: str) -> bool:
    return whereabouts.is_here(workflow_id) or not workflows.is_gone(workflow_id)


def _ask(name: str, check: Check) -> dict[str, object]:
    try:
        return {"name": name, "ok": True, "text": check()}
    except PulseError as error:
        return {"name": name, "ok": False, "text": str(error)}


def _ledger() -> str:
    return f"{count(len(workflows.registered()), 'workflow')} in {database.place_of(database.engine())}."


def _sandbox() -> str:
    from prefect_pulse.tasks.sandbox.isolation import can_trace, why_unavailable

    if cause := why_unavailable():
        return f"There is none, so repairs will be untested decisions. {cause}"
    if not can_trace():
        return "bubblewrap starts, but every repair will ask first. Install libseccomp, and allow ptrace of a child."
    return "bubblewrap starts, so repairs can be proven."


def _platform() -> str:
    """They are past, and not the owner's to mend, so they fail no check."""
    faults = [
        f"{it.closed_at:%Y-%m-%d} {it.workflow_id}: {it.title}. {it.resolution}" for it in platform_register.latest()
    ]
    within = f"of Pulse or Prefect in the last {platform_register.LISTED_FOR.days} days"
    return "\n".join([f"{count(len(faults), 'fault')} {within}:", *faults]) if faults else f"No fault {within}."


def _server() -> str:
    from prefect.client.orchestration import get_client

    server = leases.live(embedded.SERVER_LEASE)
    with get_client(sync_client=True) as client:
        whose = "The embedded" if server and server.detail == str(client.api_url).rstrip("/") else "Your"
        return f"{whose} server answers at {client.api_url.copy_with(userinfo=b'')}, version {client.api_version()}."


def _service() -> str:
    if serving.services():
        return "pulse serve is running."
    return "pulse serve is not running, so nothing starts by itself."


def _model() -> str:
    if settings().model is None:
        return "None is set, so Pulse does only what code can. Set PULSE_MODEL to add Goal Work's turn."
    from prefect_pulse.tasks.model.turn import greet

    greet()
    return f"{settings().model} answers."


def _notifier(workflow_id: str | None, send_test: bool) -> str:
    from prefect_pulse.tasks.notify import check_notifier

    return check_notifier(workflows.open_by_id(workflow_id) if workflow_id else None, send_test)


def _workflow(workflow_id: str, send_test: bool) -> str:
    if why := whereabouts.why_not_served(workflow_id):
        raise PulseError(why)
    workflow = workflows.open_by_id(workflow_id)
    if wrong := [*problems(workflow), *(alarm.title for alarm in outbox.alarms(workflow_id))]:
        raise PulseError("\n".join(wrong))
    return f"Its files are in order. {_notifier(workflow_id, send_test) if workflow.config.notify.to else ''}".strip()
