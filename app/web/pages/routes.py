"""The page's addresses."""

from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse

STATIC = Path(__file__).with_name("static")

router = APIRouter(include_in_schema=False)


def error_page(request: Request, status: int, message: str) -> Response:
    return PlainTextResponse(message, status)
