"""Strict JSON, with each slip of the hand explained by line and column."""

import json
import re
from collections.abc import Iterator

from pydantic import JsonValue

from prefect_pulse.errors import InputError
from prefect_pulse.workflow.mention import mention

MAX_DEPTH = 50
MAX_DIGITS = 100

_TOKEN = re.compile(r'(?P<string>"(?:[^"\\]|\\.)*+"?)(?P<colon>\s*+:)?|[{}\[\]]|[^\s"{}\[\],:]+')
_HALF_A_CHARACTER = re.compile("[\ud800-\udfff]")

_CURLY_QUOTE = 'a curly quote. Use a straight one: ".'
# What stands where the decoder stopped.
_SLIPS = {
    r"//|/\*|#": "a comment, which JSON does not allow. Remove it.",
    "[“”„‘’«»]": _CURLY_QUOTE,
    "'": 'a single quote. Use a double one: ".',
    r"[^\S \t\r\n]|[\x00\u200b-\u200d\u2060\ufeff]": "an invisible character, such as a no-break space. Delete it.",
    "```": "a Markdown code fence. Remove that line.",
    "<{7}|={7}|>{7}": "a git conflict marker. Finish the merge.",
    r"(?i:true|false|none|null)\b(?<!true)(?<!false)(?<!null)": "JSON spells these true, false and null. Use one.",
    r"\Z": 'the file ends too soon. Close every "{" and "[".',
}
# How the decoder's own messages begin.
_COMPLAINTS = {
    "Expecting ','": 'a comma or a closing bracket is missing before this. Add it; inside text, write " as \\".',
    "Expecting ':'": 'a ":" is missing after the field\'s name. Add it.',
    "Expecting property": "a field's name should start here. Put it in double quotes, or remove a spare comma.",
    "Invalid control": "a line break or a tab inside quotes. Close the quotes, or write it as \\n or \\t.",
    "Invalid \\": "a lone backslash. Write it twice, or use / in a path.",
    "Unterminated": 'these quotes are never closed. Add the closing ".',
    "Extra data": 'more text after the end of the JSON. Remove it, or look for a spare "}" above.',
    "": "a value should start here. Put text in double quotes, or remove a spare comma.",
}


def decode(text: str, file_name: str) -> dict[str, JsonValue]:
    if not text.strip():
        raise InputError(f"{file_name} is empty. Write its fields between {{ and }}.")
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        raise _error_at(text, file_name, *_explain(error)) from None
    except (RecursionError, ValueError):
        document = None  # Too deep, or too long a number: the search below finds where.
    for position, problem in _hazards(text):
        raise _error_at(text, file_name, position, problem)
    if not isinstance(document, dict):
        raise InputError(f"{file_name} holds {mention(document)}, not an object. Write its fields between {{ and }}.")
    return document


def _error_at(text: str, file_name: str, position: int, problem: str) -> InputError:
    lines = re.split(r"\r\n?|\n", text[:position])
    return InputError(f"{file_name} line {len(lines)}, column {len(lines[-1]) + 1}: {problem}")


def _explain(error: json.JSONDecodeError) -> tuple[int, str]:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    # Python 3.13 stops at a trailing comma, and earlier versions at the bracket after it.
    comma = len(before) - 1 if before.endswith(",") else error.pos
    if closing := re.match(r",\s*([}\]])", error.doc[comma:]):
        return comma, f'a comma before "{closing[1]}". Remove it.'
    if error.msg.startswith("Invalid control") and (quote := re.search(r"[“”][\s,}\]]*$", before[-20:])):
        return len(before) - len(quote[0]), _CURLY_QUOTE
    for slip, problem in _SLIPS.items():
        if re.match(slip, after):
            return error.pos, problem
    if re.search(r":\s*-?\d[\d.]*,?$", before[-40:]) and re.match(r"[\w%:/.-]", after):
        return error.pos, 'not a plain number. Write one like 1234.5, or put text such as "24h" in double quotes.'
    return error.pos, next(problem for start, problem in _COMPLAINTS.items() if error.msg.startswith(start))


def _hazards(text: str) -> Iterator[tuple[int, str]]:
    """What Python's decoder lets through or trips on, with its position."""
    keys_by_depth: list[set[str]] = []
    for token in _TOKEN.finditer(text):
        if token[0] in ("{", "["):
            keys_by_depth.append(set())
        elif token[0] in ("}", "]"):
            keys_by_depth.pop()
        elif problem := _string_hazard(token, keys_by_depth) if token["string"] else _number_hazard(token[0]):
            yield token.start(), problem
        if len(keys_by_depth) > MAX_DEPTH:
            yield token.start(), f"brackets nested more than {MAX_DEPTH} deep. Remove the spare ones."


def _string_hazard(token: re.Match[str], keys_by_depth: list[set[str]]) -> str | None:
    string = json.loads(token["string"])
    if _HALF_A_CHARACTER.search(string):
        return "a \\u escape that is half of a character. Type the character itself."
    if token["colon"]:
        if string in keys_by_depth[-1]:
            return f"{mention(string, 'this field')} is given twice in one object. Keep one."
        keys_by_depth[-1].add(string)
    return None


def _number_hazard(word: str) -> str | None:
    if word in ("NaN", "Infinity", "-Infinity"):
        return f"{word} is not a JSON number. Write a number, or leave the field out."
    return f"a number of more than {MAX_DIGITS} digits. Shorten it." if len(word) > MAX_DIGITS else None
