"""Which Prefect server a process talks to: the owner's if they have set one, or else the embedded one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx

from prefect_pulse.deployments import embedded
from prefect_pulse.errors import PulseError


def set_prefect_home() -> None:
    """Call this before Prefect is first imported, since that import creates a folder under PREFECT_HOME."""
    owners_home = Path(os.environ.get("PREFECT_HOME") or "~/.prefect").expanduser()
    os.environ.setdefault("PREFECT_PROFILES_PATH", str(owners_home / "profiles.toml"))
    os.environ.setdefault("PREFECT_HOME", str(embedded.prefect_home()))


def owners_server() -> str | None:
    set_prefect_home()

    from prefect.settings import get_current_settings

    return get_current_settings().api.url


@contextmanager
def connected() -> Iterator[None]:
    if url := owners_server():
        _require_reachable(url)
        yield
        return

    from prefect.settings import temporary_settings

    # A proxy must not see the password.
    os.environ["no_proxy"] = ",".join(filter(None, (os.getenv("no_proxy") or os.getenv("NO_PROXY"), "127.0.0.1")))
    with embedded.in_use() as url, temporary_settings({"api.url": url, "api.auth_string": embedded.credentials()}):
        yield


def _require_reachable(url: str) -> None:
    from prefect.client.orchestration import get_client

    place = httpx.URL(url).copy_with(userinfo=b"")
    try:
        with get_client(sync_client=True) as client:
            client.hello()
    except httpx.HTTPStatusError as error:
        remedy = "Check PREFECT_API_URL, and PREFECT_API_KEY or PREFECT_API_AUTH_STRING."
        raise PulseError(f"The Prefect server at {place} answered {error.response.status_code}. {remedy}") from None
    except (httpx.HTTPError, RuntimeError):
        remedy = "Start it, or unset PREFECT_API_URL (in your Prefect profile too) to use the embedded one."
        raise PulseError(f"The Prefect server at {place} cannot be reached. {remedy}") from None
