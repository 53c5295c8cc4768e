"""The page and the API, as one application."""

from importlib.metadata import version

from fastapi import Depends, FastAPI
from fastapi.staticfiles import StaticFiles
from starlette.middleware import Middleware
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.gzip import GZipMiddleware

from prefect_pulse.app.web import access, login, problems
from prefect_pulse.app.web.api import routes as api
from prefect_pulse.app.web.checkpoint import Checkpoint
from prefect_pulse.app.web.pages import routes as pages
from prefect_pulse.policy.permissions import MAX_PREPARED_BYTES
from prefect_pulse.tasks.links import public_url

MAX_BODY_BYTES = 4 * MAX_PREPARED_BYTES
"""Room for the largest draft, which a form's encoding can triple."""


def application() -> FastAPI:
    app = FastAPI(
        title="Pulse",
        version=version("prefect-pulse"),
        description=api.DESCRIPTION,
        openapi_tags=api.TAGS,
        openapi_url=None,
        redirect_slashes=False,
        dependencies=[Depends(access.authorize)],
        middleware=[
            Middleware(Checkpoint),
            Middleware(RequestBodyLimitMiddleware, MAX_BODY_BYTES),
            Middleware(GZipMiddleware, compresslevel=5),
        ],
        form_limits={"max_part_size": MAX_BODY_BYTES},
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.public_url = public_url()
    for kind in problems.EXPECTED:
        app.add_exception_handler(kind, problems.respond)
    app.mount("/static", StaticFiles(directory=pages.STATIC))  # First, so that no route can answer for a stranger.
    app.include_router(login.router)
    app.include_router(api.router)
    app.include_router(pages.router)
    return app
