"""The markers at either end of a rule: [boundary] or [choice], and (user request, date)."""

import re
from typing import Literal, NamedTuple

RuleKind = Literal["boundary", "choice"]

_LONGEST_MARKER = 90
_MARKER = (
    r"[*_`\\]{0,3}[\[(] ?(?:(?P<kind>boundary|choice)"
    r"|user[ _-]request(?:ed)?(?:[ ,:;–—-]{1,3}(?:on )?"
    r"(?P<date>(?=[^()\[\]]{0,30}(?:\d{4}|\d[/.-]\d))[^()\[\]]{1,40}?))?)"
    r" ?\\?[\])]:?[*_`]{0,3}"
)
_LEADING = re.compile(
    rf"(?:{_MARKER}(?!\((?:http|/))|[*_]{{0,2}}(?P<label>boundary|choice)[*_]{{0,2}}:[*_]{{0,2}})",
    re.IGNORECASE,
)
_TRAILING = re.compile(rf"{_MARKER}(?P<stop>[.,;]?)\Z", re.IGNORECASE)
_GAP = re.compile(r"(?:[–—,-]? )*+")


class Marked(NamedTuple):
    """A rule's words, apart from its markers."""

    text: str
    kind: RuleKind | None = None
    date: str | None = None
    """As it was typed."""

    @property
    def has_markers(self) -> bool:
        return bool(self.kind or self.date)

    def __str__(self) -> str:
        parts = (self.kind and f"[{self.kind}]", self.text, self.date and f"(user request, {self.date})")
        return " ".join(part for part in parts if part)


def split_markers(words: str) -> Marked:
    words = " ".join(words.split())
    backwards = words[::-1]
    start, end, stop = _past_gap(words, 0), len(words) - _past_gap(backwards, 0), ""
    markers = []
    while marker := _LEADING.match(words, start):
        markers.append(marker.groupdict())
        start = _past_gap(words, marker.end())
    while marker := _last_marker(words, start, end):
        markers.append(marker.groupdict())
        end = len(words) - _past_gap(backwards, len(words) - marker.start())
        stop = stop or marker["stop"]
    text = words[start:end].strip()
    if stop == "." and text[-1:].isalnum():
        text += stop
    kinds = {(found["kind"] or found.get("label") or "").lower() for found in markers}
    # Of two classes, the one that protects someone holds.
    kind: RuleKind | None = "boundary" if "boundary" in kinds else "choice" if "choice" in kinds else None
    return Marked(text, kind, next((found["date"] for found in markers if found["date"]), None))


def starts_with_marker(words: str) -> bool:
    return bool(_LEADING.match(words))


def ends_with_marker(words: str) -> bool:
    return bool(_last_marker(words, 0, len(words)))


def _past_gap(words: str, position: int) -> int:
    """Past the spaces, and the dashes or commas that set a marker off."""
    gap = _GAP.match(words, position)
    return gap.end() if gap else position


def _last_marker(words: str, start: int, end: int) -> re.Match[str] | None:
    tail = words[max(start, end - 8) : end]
    if ")" not in tail and "]" not in tail:
        return None
    return _TRAILING.search(words, max(start, end - _LONGEST_MARKER), end)
