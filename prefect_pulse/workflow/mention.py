"""How a message refers to a value from the owner's files, which might be a credential."""

import json
import re

# Words and small numbers. Keys, tokens and URLs have longer runs, mixed case or other marks.
_PIECE = r"(?:[A-Z]?[^\W\dA-Z_]{1,15}+|[A-Z]{1,12}+|\d{1,4}+[a-z]?+)"
_HARMLESS = re.compile(rf"[ $_-]?(?:{_PIECE}[ _./,*-]{{0,3}}+){{0,6}}")
_LIKE_A_PASSWORD = re.compile(r"[^\W_]{17}|\d[^\W\d_]{2}|^(?:sk|pk|rk|gh.|xox.|glpat|hf)[-_]|^(?i:bearer|basic) ")


def is_harmless(text: str) -> bool:
    return len(text) <= 40 and bool(_HARMLESS.fullmatch(text)) and not _LIKE_A_PASSWORD.search(text)


def mention(value: object, otherwise: str = "this text") -> str:
    """The value itself when it is short and plainly harmless, or else only its kind."""
    if isinstance(value, str):
        return f'"{value}"' if is_harmless(value) else otherwise
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else "a list"
    written = json.dumps(value)
    return written if len(written) <= 5 else "this number"
