"""Who may do what. Everything is the owner's alone, unless it is named here."""

from typing import Literal

from fastapi import HTTPException, Request, Response

from prefect_pulse.app.web import credentials
from prefect_pulse.app.web.origins import own_origin

Caller = Literal["owner", "session", "reporter"]

REPORTS = "Reports"
"""The tag of the routes that the reporter's token may call."""

_SAFE_METHODS = ("GET", "HEAD")


def admit(request: Request) -> None:
    """Runs before a route is chosen or a body is read."""
    path = request.scope["path"]
    request.state.caller = caller = _identify(request)
    is_open = request.method in _SAFE_METHODS and (path == "/login" or path.startswith("/static/"))
    if caller is None and not is_open:
        remedy = "Open the link that this command prints: pulse login"
        if path.startswith("/api/"):
            remedy = 'Send "Authorization: Bearer TOKEN", with a token from: pulse token'
        raise HTTPException(401, f"You are not logged in. {remedy}", {"WWW-Authenticate": "Bearer"})


async def authorize(request: Request) -> None:
    """A dependency of every route."""
    caller: Caller | None = request.state.caller
    if caller == "reporter" and REPORTS not in request.scope["route"].tags:
        raise HTTPException(403, "This token can only report runs and metric values, and file fast requests.")
    if caller == "session" and request.method not in _SAFE_METHODS:
        given = request.headers.get("x-csrf-token") or (await request.form()).get("csrf")
        if not isinstance(given, str) or not credentials.same(given, csrf_token(request)):
            raise HTTPException(403, "This form is out of date, so nothing was done. Reload the page and try again.")


def csrf_token(request: Request) -> str:
    """Every unsafe request of a session carries this, in the header X-CSRF-Token or the form field csrf."""
    return credentials.signature("csrf", _session(request))


def open_session(request: Request, response: Response) -> None:
    origin = own_origin(request)
    response.set_cookie(
        _cookie_name(request),
        credentials.issue(f"session at {origin}", credentials.SESSION_LASTS),
        max_age=int(credentials.SESSION_LASTS.total_seconds()),
        secure=origin.startswith("https:"),
        httponly=True,
        samesite="lax",  # A strict one would stay behind when a notice's link is opened from another app.
    )


def end_session(request: Request, response: Response) -> None:
    """A copy of the cookie ends with it."""
    if has_session(request):
        credentials.revoke(_session(request))
    response.delete_cookie(_cookie_name(request))


def has_session(request: Request) -> bool:
    return credentials.is_valid(_session(request), f"session at {own_origin(request)}")


def _identify(request: Request) -> Caller | None:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return credentials.role_of(token.strip())
    return "session" if has_session(request) else None


def _session(request: Request) -> str:
    return request.cookies.get(_cookie_name(request), "")


def _cookie_name(request: Request) -> str:
    """One for each port, so that two pages on one host do not log each other out."""
    return f"pulse-{credentials.signature('cookie', request.headers.get('host', '').lower())[:8]}"
