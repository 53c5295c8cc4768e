import logging
import sys

from prefect_pulse.app.cli.arguments import Dir
from prefect_pulse.app.cli.terminal import is_interactive, show
from prefect_pulse.deployments import embedded
from prefect_pulse.deployments.connection import connected
from prefect_pulse.ledger import leases, outbox, workflows
from prefect_pulse.wording import count


def serve(*references: Dir, port: int | None = None) -> None:
    """It serves every workflow that Pulse knows, and picks up new and edited ones as it runs.

    Args:
        references: Folders to add first.
        port: For the embedded Prefect server. By default, the one that it had last time.
    """
    for reference in references:
        workflows.open_workflow(reference)
    if port is not None:
        embedded.ask_for_port(port)
    for handler in logging.getLogger("prefect_pulse").handlers:
        handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    with connected():
        from prefect_pulse.deployments.serve import serve as run_service

        run_service(on_ready=_say_where)
    show("Stopped.")


def _say_where() -> None:
    from prefect.settings import get_current_settings

    api = str(get_current_settings().api.url)
    server = leases.live(embedded.SERVER_LEASE)
    if server and server.detail == api:
        # A service's output goes to a journal that others may read.
        login = embedded.credentials() if is_interactive() else f"the line in {embedded.password_file()}"
        show(f"The Prefect UI is at {api.removesuffix('/api')}. Log in with {login}")
    else:
        show(f"Using your Prefect server. Its UI is at {get_current_settings().ui_url}. Log in as you usually do.")
    known = workflows.registered()
    for row in known:
        for alarm in (alarm for alarm in outbox.alarms(row.id) if alarm.key == "files"):
            show(f"{row.id}: {alarm.title}")
    show(f"Serving {count(len(known), 'workflow')}. Stop with Ctrl-C.")
    sys.stdout.flush()
