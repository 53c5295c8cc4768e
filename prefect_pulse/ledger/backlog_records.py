"""A backlog file, in JSON or as a table, as records of named text."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from pydantic import JsonValue

from prefect_pulse.errors import InputError
from prefect_pulse.metrics.exports.sheets import Sheet, read_sheets
from prefect_pulse.metrics.exports.tables import is_comment
from prefect_pulse.metrics.exports.vocabulary import plain
from prefect_pulse.wording import encodable

MAX_BYTES = 10_000_000

_LIST_NAMES = ("issues", "backlog", "findings", "items")
_NEXT_VALUE = re.compile(r"\S")


class Record(NamedTuple):
    place: str
    cells: list[tuple[str, str]]
    """Each heading or field name, in its plain spelling, with its text."""


def read_records(path: Path, is_header: Callable[[list[str]], bool]) -> Iterator[Record]:
    if not path.is_file():
        raise InputError(f"{path}: there is no such file. Give the path of a backlog in JSON or CSV.")
    if (size := path.stat().st_size) > MAX_BYTES:
        raise InputError(f"{path.name} has {size:,} bytes, over the limit of 10 MB for a backlog. Split it up.")
    if path.suffix.lower() in (".json", ".jsonl", ".ndjson"):
        return _json_records(path)
    return _table_records(path, is_header)


def _table_records(path: Path, is_header: Callable[[list[str]], bool]) -> Iterator[Record]:
    sheets = read_sheets(path, "", lambda cells: is_header(_plain(cells)))
    tables = [sheet for sheet in sheets if any(is_header(_plain(cells)) for _, cells in sheet.rows())]
    if not tables:
        raise InputError(
            f'{path.name} has no header row with a "title" and a "status". Name those two columns so; '
            "or, if the file is JSON, end its name with .json."
        )
    for sheet in tables:
        yield from _rows(sheet, is_header)


def _rows(sheet: Sheet, is_header: Callable[[list[str]], bool]) -> Iterator[Record]:
    headings: list[str] = []
    for line, cells in sheet.rows():
        names, filled = _plain(cells), [cell for cell in cells if cell.strip()]
        if names == headings or (not headings and is_header(names)):
            headings = names
        elif headings and filled and not (len(filled) == 1 and is_comment(cells)):
            if any(cell.strip() for cell in cells[len(headings) :]):
                raise InputError(f"{sheet.place(line)}: more cells than headings. Put quotes around text with commas.")
            yield Record(sheet.place(line), list(zip(headings, cells, strict=False)))


def _plain(cells: Iterable[str]) -> list[str]:
    return [plain(cell) for cell in cells]


def _json_records(path: Path) -> Iterator[Record]:
    data = path.read_bytes()
    try:
        values = list(_json_values(data.decode(json.detect_encoding(data))))
    except json.JSONDecodeError as error:
        place = f"{path.name} line {error.lineno}, column {error.colno}"
        remedy = "Look for a comment, a code fence, a spare comma or a missing quote."
        raise InputError(f"{place}: this is not valid JSON ({error.msg}). {remedy}") from None
    except UnicodeError:
        raise InputError(f"{path.name} is not UTF-8 text. Save it as UTF-8.") from None
    except (RecursionError, ValueError):
        raise InputError(f"{path.name} nests too deep, or has too long a number. Export it again.") from None
    if not values:
        raise InputError(f"{path.name} is empty. Export it again.")
    for number, item in enumerate(_list_in(values[0], path.name) if len(values) == 1 else values, 1):
        place = f"{path.name}, issue {number}"
        if not isinstance(item, dict):
            raise InputError(f'{place} is not an object. Write it as {{"title": "...", "status": "open"}}.')
        yield Record(place, list(_cells(item)))


def _json_values(text: str) -> Iterator[JsonValue]:
    """One for a JSON file, and one a line for JSON lines."""
    decoder, end = json.JSONDecoder(), 0
    while start := _NEXT_VALUE.search(text, end):
        value, end = decoder.raw_decode(text, start.start())
        yield value


def _list_in(document: JsonValue, file_name: str) -> list[JsonValue]:
    """An object with no list of issues in it is a single issue."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    lists = {plain(name): value for name, value in document.items() if isinstance(value, list)}
    named = [lists[name] for name in _LIST_NAMES if name in lists]
    found = named or [items for items in lists.values() if items and isinstance(items[0], dict)]
    if len(found) > 1:
        raise InputError(f'{file_name} holds several lists. Put all its issues in one, named "issues".')
    return found[0] if found else [document]


def _cells(fields: dict[str, JsonValue]) -> Iterator[tuple[str, str]]:
    """{"review": {"finding": ...}} reads as the column "review finding"."""
    for name, value in fields.items():
        inner = value if isinstance(value, dict) else {"": value}
        yield from ((plain(name + part), _text(cell)) for part, cell in inner.items())


def _text(value: JsonValue) -> str:
    parts = value if isinstance(value, list) else [value]
    return encodable(", ".join(str(part) for part in parts if part is not None))
