"""Finding the embedded Prefect server, and starting it. There is one for each PULSE_HOME, shared by every command."""

import logging
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx

from prefect_pulse.errors import InputError, PulseError
from prefect_pulse.ledger import leases
from prefect_pulse.ledger.database import writing
from prefect_pulse.settings import home
from prefect_pulse.tasks import drafts

SERVER_LEASE = f"server/{socket.gethostname()}"
USER_LEASE = f"server-user/{socket.gethostname()}"
PATIENCE_SECONDS = 180


def prefect_home() -> Path:
    folder = home() / "prefect"
    folder.mkdir(exist_ok=True)
    return folder


def port_file() -> Path:
    return prefect_home() / "port"


def ask_for_port(port: int) -> None:
    """For the next start. A server that is running elsewhere is stopped, unless something is using it."""
    server = leases.live(SERVER_LEASE)
    if server and httpx.URL(server.detail).port == port:
        return
    try:
        socket.create_server(("127.0.0.1", port or -1)).close()
    except (OSError, OverflowError):
        raise InputError(f"Port {port} is taken, or is not a port. Choose another.") from None
    with writing():
        if server and has_users():
            raise InputError(
                f"The embedded server is in use at {server.detail}. Stop what uses it, or drop --prefect-port."
            )
        port_file().write_text(str(port))
        if server:
            leases.release(server.holder)
            os.kill(server.pid, signal.SIGTERM)


def password_file() -> Path:
    return prefect_home() / "password"


def credentials() -> str:
    """The server's "user:password", made on first use."""
    path = password_file()
    if not path.exists():
        drafts.create_once(path, f"pulse:{secrets.token_urlsafe(24)}")
    return path.read_text().strip()


@contextmanager
def in_use() -> Iterator[str]:
    """Gives the server's API address, and keeps the server up until the block ends."""
    with leases.held(leases.own_lease(USER_LEASE)):
        yield running_server()


def has_users() -> bool:
    return any(lease.name.startswith(USER_LEASE) for lease in leases.all_live())


def running_server() -> str:
    started: subprocess.Popen[bytes] | None = None
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        lease = leases.live(SERVER_LEASE)
        if lease and _is_healthy(lease.detail):
            return lease.detail
        if lease is None and (started is None or started.poll() == 0):
            started = _start()
        elif lease is None and started and started.returncode:
            break
        time.sleep(0.1)
    raise PulseError(f"The embedded Prefect server did not start. Its log is {prefect_home() / 'server.log'}.")


def _is_healthy(api_url: str) -> bool:
    try:
        return httpx.get(f"{api_url}/health", trust_env=False, timeout=2).is_success
    except httpx.TransportError:
        return False


def _start() -> subprocess.Popen[bytes]:
    """Detached, so that no command's exit stops it under another. No Prefect setting of the owner's reaches it."""
    logging.getLogger(__name__).info("Starting the embedded Prefect server…")
    variables = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
    with (prefect_home() / "server.log").open("wb") as log:
        return subprocess.Popen(
            [sys.executable, "-m", "prefect_pulse.deployments.server"],
            cwd=prefect_home(),
            env=variables | {"PULSE_HOME": str(home())},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
