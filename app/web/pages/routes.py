"""The page, as the server sees it."""

import re
from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse

from prefect_pulse.app.web.origins import can_move_to_private
from prefect_pulse.app.web.pages import forms, screens, zones
from prefect_pulse.app.web.pages.plain import refusal
from prefect_pulse.app.web.pages.rendering import page

STATIC = Path(__file__).with_name("static")

router = APIRouter(include_in_schema=False)
router.include_router(screens.router)
router.include_router(forms.router)
router.include_router(zones.router)

_PLACE_IN_A_FILE = re.compile(r"^workflow\.json\b[^:]*: (?:[^:]*: )?(.)")


def error_page(request: Request, status: int, message: str) -> Response:
    """The page's own script gets the sentence alone, and puts it beside the form that it is about."""
    if "hx-request" in request.headers:
        return PlainTextResponse(_PLACE_IN_A_FILE.sub(lambda found: found[1].upper(), refusal(message)), status)
    if status == 401:
        has_lapsed = request.scope["path"] == "/login"
        return page(request, "door.html", 401, origin="", can_move=can_move_to_private(request), has_lapsed=has_lapsed)
    return page(request, "error.html", status, code=status, message=message)
