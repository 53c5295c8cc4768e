"""Trading a login link for a session, and ending one."""

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from prefect_pulse.app.web import access, credentials, origins
from prefect_pulse.app.web.pages.rendering import page

router = APIRouter(include_in_schema=False)


@router.get("/login")
def login(request: Request, ticket: str = "") -> Response:
    response: Response = RedirectResponse("/", 303)
    if not credentials.is_valid(ticket, "login"):
        if not access.has_session(request):
            raise HTTPException(401, "This link has lapsed, or is not whole. For a new one, run: pulse login")
    elif origins.can_move_to_private(request):
        origin = origins.private_origin(request.url.port)
        response = page(request, "door.html", origin=origin, can_move=True, ticket=ticket)
    else:
        access.open_session(request, response)
    response.headers["Referrer-Policy"] = "no-referrer"
    return response


@router.post("/logout")
def logout(request: Request) -> Response:
    response = RedirectResponse("/", 303, {"Clear-Site-Data": '"storage"'})  # It holds edits to drafts.
    access.end_session(request, response)
    return response
