"""The names by which the page may be reached. Any other could be a stranger's name that points at this machine."""

import re
from urllib.parse import urlsplit

from fastapi import HTTPException, Request

from prefect_pulse.app.web import credentials

_LOOPBACK = re.compile(r"(127\.0\.0\.1|\[::1\]|(pulse-[0-9a-f]{16}\.)?localhost)(:[0-9]{1,5})?")


def own_origin(request: Request) -> str:
    """Forwarding headers are never believed: PULSE_URL alone says that a proxy is in front, and with which scheme."""
    host, public = request.headers.get("host", "").lower(), request.app.state.public_url
    if public and host == urlsplit(public).netloc:
        return str(public)
    if _LOOPBACK.fullmatch(host):
        return f"http://{host}"
    raise HTTPException(400, "Pulse does not answer to this host name. If it is yours, put it in PULSE_URL.")


def require_own_site(request: Request) -> None:
    own = own_origin(request)
    if request.headers.get("origin", own) != own:
        raise HTTPException(403, "This request came from another site. A proxy must pass on the Host header.")


def private_origin(port: int | None) -> str:
    """A browser sends a host's cookies to every port of it. So the session lives on a name that no other knows."""
    return f"http://pulse-{credentials.signature('host')[:16]}.localhost:{port or 80}"


def can_move_to_private(request: Request) -> bool:
    """Chromium and Firefox take any name under .localhost to this machine. Others ask DNS, which may not know it."""
    origin = own_origin(request)
    is_shared = origin != request.app.state.public_url and not origin.startswith("http://pulse-")
    return is_shared and re.search("Chrome/|Firefox/", request.headers.get("user-agent", "")) is not None
