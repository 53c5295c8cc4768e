"""The embedded Prefect server's own process. It exits when nothing has used it for a few minutes."""

import os
import socket
import threading
import time
from contextlib import suppress
from typing import Any

import uvicorn
from sqlalchemy import Engine, event
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from prefect_pulse.deployments.embedded import SERVER_LEASE, credentials, has_users, port_file, prefect_home
from prefect_pulse.ledger import leases
from prefect_pulse.ledger.database import Unavailable, writing
from prefect_pulse.settings import settings

HOSTS = ("127.0.0.1", "localhost")


def main() -> None:
    listener = _listen()
    port = listener.getsockname()[1]
    holder = leases.acquire(SERVER_LEASE, detail=f"http://127.0.0.1:{port}/api")
    if holder is None:
        return  # Another command started one at the same moment.
    with leases.kept(holder):
        port_file().write_text(str(port))
        activity = Activity(TrustedHostMiddleware(_prefect_app(port), allowed_hosts=HOSTS))
        config = uvicorn.Config(activity, log_level="warning", timeout_keep_alive=75, timeout_graceful_shutdown=5)
        server = uvicorn.Server(config)
        threading.Thread(target=_exit_when_idle, args=(server, activity, holder), daemon=True).start()
        server.run(sockets=[listener])


class Activity:
    """Notes when the server was last asked anything, so that it stays up under someone who is reading its UI."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self.last = time.monotonic()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.last = time.monotonic()
        await self._app(scope, receive, send)


def _listen() -> socket.socket:
    """On the port of last time if it is free, so that links to the UI keep working."""
    try:
        listener = socket.create_server(("127.0.0.1", int(port_file().read_text())))
    except (OSError, ValueError):
        listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _prefect_app(port: int) -> ASGIApp:
    os.environ.update(
        PREFECT_HOME=str(prefect_home()),
        PREFECT_SERVER_ANALYTICS_ENABLED="false",
        PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT="false",
        PREFECT_SERVER_API_AUTH_STRING=credentials(),
        PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS=",".join(f"http://{host}:{port}" for host in HOSTS),
        # Old flow runs go with their logs and artifacts. Events go after a week.
        PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED="events,flow_runs",
        PREFECT_SERVER_SERVICES_DB_VACUUM_RETENTION_PERIOD=f"P{settings().keep_flow_runs_days}D",
        # Each would wake every five seconds, for nothing that Pulse's flows wait on.
        PREFECT_SERVER_SERVICES_LATE_RUNS_LOOP_SECONDS="30",
        PREFECT_SERVER_SERVICES_PAUSE_EXPIRATIONS_LOOP_SECONDS="30",
        PREFECT_SERVER_SERVICES_CLEANUP_RECONCILER_LOOP_SECONDS="30",
        PREFECT_SERVER_UI_API_URL="/api",
        PREFECT_SERVER_UI_STATIC_DIRECTORY=str(prefect_home() / "ui"),
    )
    from prefect.server.api.server import create_app

    event.listen(Engine, "before_cursor_execute", _begin_immediately, retval=True)
    return create_app(final=True)


def _begin_immediately(_: object, __: object, statement: str, parameters: Any, *___: object) -> tuple[str, Any]:
    """Prefect's deferred SQLite transactions fail when they meet another writer: a 503, and the client sleeps.

    Immediate ones wait their turn, which takes milliseconds.
    """
    return "BEGIN IMMEDIATE" if statement == "BEGIN DEFERRED" else statement, parameters


def _exit_when_idle(server: uvicorn.Server, activity: Activity, holder: str) -> None:
    idle = settings().server_idle_seconds
    folder = prefect_home()
    while not server.should_exit:
        time.sleep(min(idle / 2, 5))
        if not folder.exists():  # PULSE_HOME was deleted.
            os._exit(0)
        # A command takes its lease before it looks for the server, so it is either seen here or starts a new one.
        with suppress(Unavailable), writing():
            if has_users():
                activity.last = time.monotonic()
            elif time.monotonic() - activity.last > idle:
                leases.release(holder)
                server.should_exit = True


if __name__ == "__main__":
    main()
