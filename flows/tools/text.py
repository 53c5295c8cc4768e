"""How much a model may write in one argument."""

from typing import Annotated

from pydantic import AfterValidator, StringConstraints

from prefect_pulse.wording import printable


def _storable(text: str) -> str:
    return printable(text.encode(errors="replace").decode())


Title = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=150), AfterValidator(_storable)
]
Sentences = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=600), AfterValidator(_storable)
]
Note = Annotated[str, StringConstraints(max_length=4000), AfterValidator(_storable)]
