"""Arguments that several commands take."""

from collections.abc import Iterable
from datetime import date
from typing import Annotated, Literal

from cyclopts import Parameter

from prefect_pulse.errors import InputError
from prefect_pulse.wording import one_line
from prefect_pulse.workflow.dates import parse_date

Dir = Annotated[str, Parameter(name="DIR", help="A workflow's folder, or its id.")]
Flag = Annotated[bool, Parameter(show_default=False)]
DecimalMark = Annotated[Literal[".", ","] | None, Parameter(show_choices=False)]
Json = Annotated[bool, Parameter(name="--json", help="Print JSON.", show_default=False)]


def pairs(texts: Iterable[str] | None, flag: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for text in texts or ():
        name, equals, value = text.partition("=")
        if not equals or not name.strip():
            raise InputError(f'{flag} takes NAME=VALUE, not "{text}".')
        if found.setdefault(name.strip(), value) != value:
            raise InputError(f'{flag} gives "{name.strip()}" two values. Keep one.')
    return found


def typed_date(text: str) -> date:
    try:
        return parse_date(text)
    except ValueError as error:
        raise InputError(f'"{one_line(text, 60)}" is not a clear date: {error}.') from None
