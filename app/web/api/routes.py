"""The API's addresses, and its description of itself."""

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer

from prefect_pulse.app.web.access import REPORTS
from prefect_pulse.app.web.api import decisions, reports, upkeep, workflows
from prefect_pulse.app.web.pages.rendering import page
from prefect_pulse.app.web.problems import Problem

DESCRIPTION = (
    'Every request carries a token, which the command "pulse token" prints, as "Authorization: Bearer TOKEN". '
    'A request that fails gets {"detail": "…"}, with the cause and the remedy.'
)
TAGS = [
    {"name": "Workflows", "description": "For the owner's token."},
    {"name": "Decisions", "description": "For the owner's token."},
    {"name": "Upkeep", "description": "For the owner's token."},
    {"name": REPORTS, "description": "For either token. The reporter's can do nothing else."},
]

router = APIRouter(
    prefix="/api",
    dependencies=[Depends(HTTPBearer(auto_error=False))],  # For the document. The check is in access.py.
    responses={"4XX": {"model": Problem, "description": "It was refused, and nothing was done."}},
    generate_unique_id_function=lambda route: route.name,
)
for part in (workflows, decisions, upkeep, reports):
    router.include_router(part.router)


@router.get("/openapi.json", include_in_schema=False)
def document(request: Request) -> Response:
    return JSONResponse(request.app.openapi())


@router.get("", include_in_schema=False)
def reference(request: Request) -> Response:
    origin = request.app.state.public_url or f"http://127.0.0.1:{request.url.port}"  # not the browser's private name
    return page(request, "reference.html", origin=origin, **request.app.openapi())
