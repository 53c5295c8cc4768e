"""Serving the page from a thread, beside whatever else the process does."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import copy_context

import uvicorn

from prefect_pulse.app import background
from prefect_pulse.app.web.application import application
from prefect_pulse.errors import InputError
from prefect_pulse.ledger import leases, serving
from prefect_pulse.tasks.links import public_url

LOOPBACK = "127.0.0.1"
USUAL_PORT = 4280


def listen(port: int | None = None, host: str = LOOPBACK) -> socket.socket:
    """With no port asked for, the usual one, or else any that is free."""
    if public_url() is None and host not in (LOOPBACK, "::1", "localhost"):
        raise InputError(f"--host {host} lets other machines in. Set PULSE_URL to the address that they will use.")
    if port is None:
        with suppress(InputError):
            return listen(USUAL_PORT, host)
    try:
        return socket.create_server((host, port or 0), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError, TypeError):
        cause = "The port is taken or is not a port, or the address is not this machine's"
        raise InputError(f"The page cannot be served on {host}, port {port or 0}. {cause}. Choose another.") from None


def local_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


@contextmanager
def running(listener: socket.socket) -> Iterator[str]:
    """Gives the page's address. On the way out it waits for the work that the page has started."""
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(
        application(),
        lifespan="off",
        ws="none",
        log_config=None,
        log_level="error",
        access_log=False,  # It would hold login links.
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=5,
    )
    server, url = uvicorn.Server(config), public_url() or local_url(listener)
    # The context holds the address of the Prefect server.
    thread = threading.Thread(target=copy_context().run, args=(server.run, [listener]), daemon=True)
    with leases.held(leases.own_lease(serving.PAGE), detail=url):
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
        thread.join()
    background.finish()
