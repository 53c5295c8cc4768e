"""Trading a login link for a session."""

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from prefect_pulse.app.web import access, credentials

router = APIRouter(include_in_schema=False)


@router.get("/login")
def login(request: Request, ticket: str = "") -> Response:
    response = RedirectResponse("/", 303)
    if credentials.is_valid(ticket, "login"):
        access.open_session(request, response)
    elif not access.has_session(request):
        raise HTTPException(401, "This link has lapsed, or is not whole. For a new one, run: pulse login")
    return response
