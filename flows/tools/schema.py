"""A tool's description and arguments, read from its signature and docstring, for a caller that is not a model turn."""

from functools import cache
from inspect import getdoc, signature
from typing import Annotated, Any

from docstring_parser import DocstringStyle, parse
from pydantic import BaseModel, ConfigDict, Field, create_model
from pydantic.json_schema import GenerateJsonSchema

from prefect_pulse.flows.seat import Tool


def description(tool: Tool) -> str:
    return (getdoc(tool) or "").partition("Args:")[0].strip()


def json_schema(tool: Tool) -> dict[str, Any]:
    schema = _arguments(tool).model_json_schema(schema_generator=_Untitled)
    del schema["title"]
    return schema


def checked(tool: Tool, arguments: dict[str, Any]) -> dict[str, Any]:
    """Raises a ValidationError for arguments that do not fit."""
    return dict(_arguments(tool).model_validate(arguments))


@cache
def _arguments(tool: Tool) -> type[BaseModel]:
    """All but the first, which is not the caller's to give."""
    said = {it.arg_name: it.description for it in parse(getdoc(tool) or "", DocstringStyle.GOOGLE).params}
    fields: dict[str, Any] = {
        it.name: (
            Annotated[it.annotation, Field(description=said[it.name])] if it.name in said else it.annotation,
            ... if it.default is it.empty else it.default,
        )
        for it in list(signature(tool, eval_str=True).parameters.values())[1:]
    }
    return create_model(tool.__name__, __config__=ConfigDict(extra="forbid"), **fields)


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False
