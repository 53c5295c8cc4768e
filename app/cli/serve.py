import logging
import sys
from contextlib import ExitStack

from prefect_pulse.app.cli.arguments import Dir
from prefect_pulse.app.cli.terminal import is_interactive, show
from prefect_pulse.app.web import credentials
from prefect_pulse.app.web import server as web
from prefect_pulse.deployments import embedded
from prefect_pulse.deployments.connection import connected
from prefect_pulse.ledger import leases, outbox, whereabouts, workflows
from prefect_pulse.wording import count


def serve(*references: Dir, port: int | None = None, host: str = web.LOOPBACK, prefect_port: int | None = None) -> None:
    """It serves every workflow that Pulse knows, with any DIR added first, and picks up new and edited ones.

    Args:
        port: The page's port, which must be free; 0 is any. By default 4280, or any free port if that is taken.
        host: The address that the page listens on. If other machines can reach it, set PULSE_URL too.
        prefect_port: For the embedded Prefect server. By default, the one that it had last time.
    """
    for reference in references:
        workflows.open_workflow(reference)
    if prefect_port is not None:
        embedded.ask_for_port(prefect_port)
    for handler in logging.getLogger("prefect_pulse").handlers:
        handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    with web.listen(port, host) as listener, connected(), ExitStack() as page:
        from prefect_pulse.deployments.serve import serve as run_service

        def open_the_page() -> None:
            """Only once the runners are up, so that what it starts is handed to them."""
            url = page.enter_context(web.running(listener))
            _say_where_prefect_is()
            _say_where_the_page_is(url, web.local_url(listener))
            _say_what_is_served()

        run_service(on_ready=open_the_page)
    show("Stopped.")


def _say_where_the_page_is(url: str, local_url: str) -> None:
    where = f"The page is at {url}" if url == local_url else f"The page is at {url}, by way of {local_url}"
    if is_interactive():
        show(f"{where}. This link logs you in:\n{credentials.login_link(url)}")
    else:
        show(f"{where}. For a link that logs you in, run: pulse login")


def _say_where_prefect_is() -> None:
    from prefect.settings import get_current_settings

    api = str(get_current_settings().api.url)
    server = leases.live(embedded.SERVER_LEASE)
    if server and server.detail == api:
        # A service's output goes to a journal that others may read.
        login = embedded.credentials() if is_interactive() else f"the line in {embedded.password_file()}"
        show(f"The Prefect UI is at {api.removesuffix('/api')}. Log in with {login}")
    else:
        show(f"Using your Prefect server. Its UI is at {get_current_settings().ui_url}. Log in as you usually do.")


def _say_what_is_served() -> None:
    known = [row for row in workflows.registered() if whereabouts.is_here(row.id)]
    for row in known:
        for alarm in (alarm for alarm in outbox.alarms(row.id) if alarm.key == "files"):
            show(f"{row.id}: {alarm.title}")
    show(f"Serving {count(len(known), 'workflow')}. Stop with Ctrl-C.")
    sys.stdout.flush()
