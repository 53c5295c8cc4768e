"""What a caller is told when a request fails: a page for a browser, JSON for the API, and never a traceback."""

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from prefect_pulse.app.web.pages.routes import error_page
from prefect_pulse.errors import InputError, PulseError, Refused
from prefect_pulse.wording import encodable, one_line, without_suggestion

EXPECTED = (HTTPException, RequestValidationError, PulseError)


class Problem(BaseModel):
    detail: str


def respond(request: Request, error: Exception) -> Response:
    status, message = _describe(error)
    message = encodable(message)  # It may quote half of a surrogate pair.
    if getattr(request.state, "caller", None) == "reporter":  # It may not learn which names there are.
        message = without_suggestion(message)
    if request.scope["path"].startswith("/api/") and "text/html" not in request.headers.get("accept", ""):
        response: Response = JSONResponse(Problem(detail=message).model_dump(), status)
    else:
        response = error_page(request, status, message)
    if isinstance(error, HTTPException):
        response.headers.update(error.headers or {})
    return response


def _describe(error: Exception) -> tuple[int, str]:
    match error:
        case HTTPException():
            return error.status_code, error.detail
        case RequestValidationError():
            found = (f"{'.'.join(map(str, it['loc'][1:] or it['loc']))}: {it['msg']}." for it in error.errors())
            return 422, one_line(" ".join(found), 500)
        case Refused():
            return 409, str(error)
        case InputError():
            return 400, str(error)
        case PulseError():
            return 503, str(error)
    return 500, "Pulse itself failed. The output of pulse serve says where."
