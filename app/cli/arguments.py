"""Arguments that several commands take."""

from collections.abc import Iterable
from typing import Annotated

from cyclopts import Parameter

from prefect_pulse.errors import InputError

Dir = Annotated[str, Parameter(name="DIR", help="A workflow's folder, or its id.")]
Json = Annotated[bool, Parameter(name="--json", help="Print JSON.")]


def pairs(texts: Iterable[str] | None, flag: str) -> dict[str, str]:
    found = {}
    for text in texts or ():
        name, equals, value = text.partition("=")
        if not equals or not name.strip():
            raise InputError(f'{flag} takes NAME=VALUE, not "{text}".')
        found[name.strip()] = value
    return found
