"""Pydantic's findings about a JSON file, as the place, the cause and the remedy."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Any, get_args, get_origin

from pydantic import BaseModel, Tag, ValidationError
from pydantic_core import ErrorDetails

from prefect_pulse.wording import count, suggest
from prefect_pulse.workflow.fields import NAME_PATTERN, VARIABLE_PATTERN
from prefect_pulse.workflow.mention import is_harmless, mention

MAX_LISTED = 10
_MOST_READ = 20_000
"""Pydantic gives its findings all at once, and a megabyte of mistakes would take most of a gigabyte."""

# Where a password lands by mistake, however much it looks like a word.
_HOME_TO_SECRETS = frozenset({"secrets", "headers", "params", "args", "url"})
_ITEM_NOUNS = {
    "steps": "step",
    "routes": "route",
    "schedules": "schedule",
    "metrics": "metric",
    "mcp_servers": "MCP server",
}
_PATTERN_REMEDIES = {
    NAME_PATTERN: 'Use letters, digits, "_", "-" and ".", with no spaces, as in "weekly-issue"',
    VARIABLE_PATTERN: "Give a variable's name, not its value: letters, digits and _, no digit first, as in SMTP_URL",
    r"^https?://\S+$": "Write an address that starts with https:// or http://, with no spaces",
    r"^[^/]+/[^/]+$": 'Write it as FLOW/NAME, such as "crm-sync/nightly"',
    r"^[^\x00]*$": "Remove the \\u0000 from it",
}
# By the start of pydantic's error type.
_REMEDIES = {
    "string_type": "Write text in double quotes",
    "string_too_short": "Fill it in, or leave it out",
    "string_too_long": "Shorten it to {max_length} characters",
    "list_type": "Write a list, in square brackets",
    "dict_type": "Write an object, with its fields between {{ and }}",
    "model_": "Write an object, with its fields between {{ and }}",
    "bool_": "Write true or false",
    "int_": "Write a whole number, such as 1200",
    "float_": "Write a plain number, such as 1234.5",
    "finite_number": "Write a plain number, such as 1234.5",
    "greater_than_equal": "Write {ge:g} or more",
    "date_": 'Write a date such as "2027-06-30"',
}


@dataclass(frozen=True)
class _Place:
    """A spot in the document: the words for it, what stands there, and the type that should."""

    value: Any
    annotation: Any
    items: tuple[str, ...] = ()
    path: tuple[str, ...] = ()

    def __str__(self) -> str:
        parts = [*self.items, f'"{".".join(self.path)}"'] if self.path else self.items
        return f"{', '.join(parts)}: " if parts else ""

    @property
    def fields(self) -> dict[str, Any]:
        models = (kind for kind in _members(self.annotation) if isinstance(kind, type) and issubclass(kind, BaseModel))
        return {field.alias or name: field.annotation for model in models for name, field in model.model_fields.items()}

    def enter(self, key: str | int) -> "_Place":
        if branch := _tagged_branch(self.annotation, key):
            return replace(self, annotation=branch)
        container = get_origin(self.annotation)
        if container is type(self.value) and (isinstance(key, int) or (container is dict and key in self.value)):
            return self._item(key)
        if isinstance(self.value, dict) and key in self.fields:
            return _Place(self.value.get(key), self.fields[str(key)], self.items, (*self.path, str(key)))
        return self  # Pydantic's own label for a key, or for one branch of a union.

    def _item(self, key: str | int) -> "_Place":
        value = self.value[key]
        name = value.get("id") if isinstance(key, int) and isinstance(value, dict) else key
        if isinstance(name, str) and name and is_harmless(name):
            label = f'"{name}"'
        else:
            label = str((key if isinstance(key, int) else list(self.value).index(key)) + 1)
        field = ".".join(self.path)
        noun = _ITEM_NOUNS.get(field) or (f'"{field}" item' if field else "item")
        return _Place(value, get_args(self.annotation)[-1], (*self.items, f"{noun} {label}"))


def describe(error: ValidationError, model: type[BaseModel], document: object, file_name: str) -> str:
    """One line a problem."""
    if error.error_count() > _MOST_READ:
        return f"{file_name} has {count(error.error_count(), 'problem')}, too many to list. Is it the right file?"
    problems = error.errors(include_url=False)
    lines: dict[str, None] = {}
    for number, problem in enumerate(problems):
        if len(lines) == MAX_LISTED:
            return "\n".join([*lines, f"Fix these first; up to {count(len(problems) - number, 'more problem')}."])
        lines[f"{file_name}: {_sentence(problem, _Place(document, model))}"] = None
    return "\n".join(lines)


def _sentence(problem: ErrorDetails, place: _Place) -> str:
    kind, location, context = problem["type"], problem["loc"], problem.get("ctx", {})
    for key in location[:-1] if kind in ("missing", "extra_forbidden") else location:
        place = place.enter(key)
    if kind == "missing":
        return f'{place}"{location[-1]}" is missing. Add it.'
    if kind == "extra_forbidden":
        name = str(location[-1])
        return f"{place}{mention(name, 'one of the names')} is not a field. {suggest(name[:64], place.fields)}"
    if kind == "too_long":
        return f"{place}{context['actual_length']:,} are over the limit of {context['max_length']}. Split them up."
    if kind in ("value_error", "source_kind") and isinstance(problem["input"], dict):
        return f"{place}{context.get('error', problem['msg'])}."
    value = problem["input"]
    is_withheld = isinstance(value, str) and not _HOME_TO_SECRETS.isdisjoint(location)
    return f"{place}{'this text' if is_withheld else mention(value)} is not valid here. {_remedy(problem, place)}"


def _remedy(problem: ErrorDetails, place: _Place) -> str:
    kind, context = problem["type"], problem.get("ctx", {})
    if kind == "literal_error":
        return suggest(str(problem["input"])[:64], context["expected"].split("'")[1::2])
    if {str, bool, float} <= set(_members(place.annotation)) and problem["loc"][-1] != "[key]":
        return "Write text, a number, true or false."
    if kind == "string_pattern_mismatch":
        return _PATTERN_REMEDIES.get(context["pattern"], "Check its spelling") + "."
    if kind == "source_kind":
        return f"Write an object, and {problem['msg']}."
    known = (remedy.format_map(context) for start, remedy in _REMEDIES.items() if kind.startswith(start))
    remedy = next(known, str(context.get("error", problem["msg"])))
    return f"{remedy[0].upper()}{remedy[1:]}."


def _members(annotation: Any) -> Iterator[Any]:
    """A type, and all that it is made of."""
    yield annotation
    for part in get_args(annotation):
        yield from _members(part)


def _tagged_branch(annotation: Any, tag: str | int) -> Any:
    if get_origin(annotation) in (list, dict):
        return None
    branches = (get_args(kind) for kind in _members(annotation) if get_origin(kind) is Annotated)
    return next((branch for branch, *notes in branches if Tag(str(tag)) in notes), None)
