"""Small turns of phrase that messages, briefs and summaries share."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime, tzinfo
from difflib import get_close_matches


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def figure(value: float) -> str:
    """A measurement, with no more digits than a reader can use."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1].rstrip() + "…"


def one_line(text: str, limit: int) -> str:
    return clip(" ".join(text.split()), limit)


def suggest(wrong: str, known: Iterable[str]) -> str:
    """The remedy for a name that does not exist."""
    names = list(known)
    if close := get_close_matches(wrong.lower(), [name.lower() for name in names], n=1):
        return f'Did you mean "{next(name for name in names if name.lower() == close[0])}"?'
    return f"Choose from: {clip(', '.join(names), 300)}." if names else "There are none."


def without_suggestion(message: str) -> str:
    return re.split(r' (?:Did you mean "|Choose from: )', message, maxsplit=1)[0]


def listing(names: Sequence[str], most: int = 5) -> str:
    shown = [*names[:most], f"{len(names) - most:,} more"] if len(names) > most else list(names)
    return " and ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))


def duration(seconds: float) -> str:
    units = (("days", 86400), ("h", 3600), ("min", 60))
    unit, size = next(((unit, size) for unit, size in units if seconds >= 2 * size), ("s", 1))
    return f"{figure(round(seconds / size, 2))} {unit}"


def moment(at: datetime, zone: tzinfo) -> str:
    local = at.astimezone(zone)
    return f"{local:%a} {local.day} {local:%b %H:%M}"


def printable(text: str) -> str:
    """Text with nothing in it that a terminal would obey."""
    return re.sub(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]", "", text)


def encodable(text: str) -> str:
    """With a "?" for each half of a character, which a JSON escape or a name that is not UTF-8 can leave."""
    return text.encode(errors="replace").decode()


def as_markdown(text: str) -> str:
    """Text from logs and models must not become a link, an image or markup."""
    return re.sub(r"[\\`*_\[\]<>#|~&!@]|:(?=//)|(?<=www)\.", r"\\\g<0>", " ".join(text.split()))
