"""Changes or removes one value in a JSON file, and leaves the rest as its owner laid it out."""

import json
import re
from collections.abc import Sequence
from typing import NamedTuple

from pydantic import JsonValue

from prefect_pulse.errors import InputError

_DECODER = json.JSONDecoder()
_SPACE = " \t\r\n"
_NEXT_TOKEN = re.compile(r"[^ \t\r\n,:]")
_LINE_START = re.compile(r"(\r\n?|\n)([ \t]*)(?=\S)")


class _Member(NamedTuple):
    """A field of an object or an item of a list, by its offsets in the text."""

    key: str | int
    start: int
    value_start: int
    end: int


def set_value(text: str, path: Sequence[str | int], value: JsonValue) -> str:
    """Set the value at a path in valid JSON. Missing parents are created, and an index just past the end appends."""
    member = _root(text)
    for depth, key in enumerate(path):
        if text.startswith("null", member.value_start):
            return _replace(text, member, _nest(path, depth, value))
        if text[member.value_start] != ("[" if isinstance(key, int) else "{"):
            raise _no_such_place(path, depth)
        members = _members(text, member)
        found = next((candidate for candidate in reversed(members) if candidate.key == key), None)
        if found is None:
            if isinstance(key, int) and key != len(members):
                raise _no_such_place(path, depth)
            return _append(text, member, members, key, _nest(path, depth + 1, value))
        member = found
    return _replace(text, member, value)


def remove_value(text: str, path: Sequence[str | int]) -> str:
    """Remove the field or item at a path in valid JSON, with its comma. Where there is none, nothing changes."""
    parent = member = _root(text)
    for key in path:
        parent = member
        members = _members(text, parent) if text[parent.value_start] in "{[" else []
        found = next((candidate for candidate in reversed(members) if candidate.key == key), None)
        if found is None:
            return text
        member = found
    index = members.index(member)
    if index + 1 < len(members):
        return text[: member.start] + text[members[index + 1].start :]
    if index:
        return text[: members[index - 1].end] + text[member.end :]
    return text[: parent.value_start + 1] + text[parent.end - 1 :]


def _root(text: str) -> _Member:
    start = _next_token(text, 0)
    return _Member("", start, start, _DECODER.raw_decode(text, start)[1])


def _no_such_place(path: Sequence[str | int], depth: int) -> InputError:
    whole, parent = (".".join(map(str, keys)) for keys in (path, path[:depth]))
    needed = "a list that long" if isinstance(path[depth], int) else "an object"
    return InputError(f'"{whole}" cannot be set, since {parent or "the file"} is not {needed}. Edit it by hand.')


def _nest(path: Sequence[str | int], start: int, value: JsonValue) -> JsonValue:
    """The value, inside the parents that the path names from `start` on."""
    for depth in reversed(range(start, len(path))):
        key = path[depth]
        if isinstance(key, int) and key:
            raise _no_such_place(path, depth)
        value = [value] if isinstance(key, int) else {key: value}
    return value


def _next_token(text: str, position: int) -> int:
    token = _NEXT_TOKEN.search(text, position)
    return token.start() if token else len(text)


def _members(text: str, parent: _Member) -> list[_Member]:
    members: list[_Member] = []
    start = _next_token(text, parent.value_start + 1)
    while start < parent.end - 1:
        is_object = text[parent.value_start] == "{"
        key, key_end = _DECODER.raw_decode(text, start) if is_object else (len(members), start)
        value_start = _next_token(text, key_end)
        members.append(_Member(key, start, value_start, _DECODER.raw_decode(text, value_start)[1]))
        start = _next_token(text, members[-1].end)
    return members


def _replace(text: str, member: _Member, value: JsonValue) -> str:
    old = text[member.value_start : member.end]
    was_on_one_line = old[0] in "{[" and old[1:-1].strip() and not _LINE_START.search(old)
    margin = "" if was_on_one_line else _space_before(text, member.start)
    return text[: member.value_start] + _write(value, margin, text) + text[member.end :]


def _append(text: str, parent: _Member, members: list[_Member], key: str | int, value: JsonValue) -> str:
    if not members:
        return _replace(text, parent, [value] if isinstance(key, int) else {key: value})
    last = members[-1]
    margin = _space_before(text, last.start) or " "
    label = "" if isinstance(key, int) else f"{json.dumps(key, ensure_ascii=False)}: "
    return f"{text[: last.end]},{margin}{label}{_write(value, margin, text)}{text[last.end :]}"


def _space_before(text: str, position: int) -> str:
    """The space before a member: from its line break on, when it starts a line."""
    space = text[len(text[:position].rstrip(_SPACE)) : position]
    line_start = _LINE_START.search(space + ".")
    return line_start[0] if line_start else space


def _write(value: JsonValue, margin: str, text: str) -> str:
    """JSON over several lines where the margin starts a line and the file is indented, or else on one."""
    indents = (line_start[2] for line_start in _LINE_START.finditer(text) if line_start[2])
    indent = next(indents, None) if margin.startswith(("\r", "\n")) else None
    return json.dumps(value, ensure_ascii=False, allow_nan=False, indent=indent).replace("\n", margin)
