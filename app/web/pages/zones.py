"""The time zones that Settings offers. Few visits need them, so they are fetched when its box is entered."""

from functools import cache
from zoneinfo import available_timezones

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse

_AREAS = ("Africa", "America", "Antarctica", "Arctic", "Asia", "Atlantic", "Australia", "Europe", "Indian", "Pacific")

router = APIRouter()


@router.get("/zones", response_class=PlainTextResponse)
def zones() -> str:
    return _named_after_places()


@cache
def _named_after_places() -> str:
    return "\n".join(["UTC", *sorted(name for name in available_timezones() if name.partition("/")[0] in _AREAS)])
