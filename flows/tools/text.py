"""How much a model may write in one argument."""

from typing import Annotated

from pydantic import AfterValidator, StringConstraints, WithJsonSchema

from prefect_pulse.wording import encodable, printable
from prefect_pulse.workflow.plan import Parameters


def _storable(text: str) -> str:
    return printable(encodable(text))


def at_most(characters: int) -> AfterValidator:
    """A long limit, kept out of the schema: llama.cpp cannot make its grammar for tools from one of 2,000 or more."""

    def check(text: str) -> str:
        if len(text) > characters:
            raise ValueError(f"write at most {characters:,} characters")
        return text

    return AfterValidator(check)


def _readable(params: Parameters) -> Parameters:
    if any(isinstance(value, str) and (len(value) > 2000 or _storable(value) != value) for value in params.values()):
        raise ValueError("a parameter is plain text of at most 2,000 characters")
    return params


Title = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=150), AfterValidator(_storable)
]
Sentences = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=600), AfterValidator(_storable)
]
Note = Annotated[str, at_most(4000), AfterValidator(_storable)]
Params = Annotated[Parameters, AfterValidator(_readable), WithJsonSchema({"type": "object"})]
