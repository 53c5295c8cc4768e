"""What a line of a step's output reports, and when two reports are the same."""

import re

_DECORATION = r"[\s>*_`•+-]{0,20}(?:\d{1,3}[.)]\s)?[\s#*_`]{0,10}"
# Anchored at the start, since a traceback can quote the source line that prints one.
_CONCERN = re.compile(rf"{_DECORATION}concerns?[*_`]{{0,4}} ?:(?P<text>.*)", re.IGNORECASE)
_METRIC = re.compile(
    rf"{_DECORATION}metric[*_`]{{0,4}} ?:[\s*_`]{{0,10}}(?P<id>\w[\w.-]*)\s*(?P<operator>\+?=)\s*(?P<rest>.*)",
    re.IGNORECASE,
)
_NOTHING = re.compile(r"(none|no|no concerns?|nothing|n/?a|nil|none (found|noted|today)|(none|nothing) to report)?")

_STAMP = r"[\[(]?\d[\d\-/:.,TZ+ ]{4,40}[\])]?[\s|:-]{0,5}"
_ERROR = re.compile(
    r"^(?:[\w.\[\]()/:,+|=-]{1,60}\s{1,10}){0,6}?(?<![a-z]{2} )[\[(<|]?(?:ERROR|CRITICAL|FATAL)(?![\w=])"
    rf"|^(?:{_STAMP})?(?:[\w.]{{1,60}} - |[\w.]{{1,60}} )?(?:ERROR|CRITICAL|FATAL)(?![\w=])"
    rf"|^(?:{_STAMP})?(?i:\[(?:error|fatal)\]|(?:error|fatal):)"
    r"|^Error [a-z]+ing\b|^[\w.]{0,80}[a-z](?:Error|Exception): "
    r"""|(?i:\b(?:level|levelname|severity)"? ?[=:] ?"?(?:error|critical|fatal)\b)"""
)
_NO_ERROR = re.compile(r"(?i:error)s?\]?:? *(?i:0|none|null|false)\.?$")

_VARYING = re.compile(r"\b[0-9a-f]{8}-[0-9a-f-]{27}\b|\b(?:0x)?(?=[a-f]{0,16}\d)[0-9a-f]{6,}\b|/tmp/\S+|\?\S+=\S*|\d+")

TRACEBACK = "Traceback (most recent call last):"
CLUES = (b"concern", b"metric", b"error", b"critical", b"fatal", b"exception", b"traceback")
"""Every line that reports something holds one of these, in lower case. Searching for them first is far quicker."""


def concern_in(line: str) -> str | None:
    match = _CONCERN.match(line)
    text = match["text"].strip(" \t\r*_`") if match else ""
    return None if _NOTHING.fullmatch(text.lower().strip(" .!-–—()")) else text


def is_report(line: str) -> bool:
    """Whether the line is addressed to Pulse, even if it says "None"."""
    return bool(_CONCERN.match(line) or _METRIC.match(line))


def metric_in(line: str) -> tuple[str, bool, str] | None:
    """The metric's id, whether the value adds to today's, and the rest of the line."""
    match = _METRIC.match(line)
    return (match["id"], match["operator"] == "+=", match["rest"].strip(" \t\r*_`")) if match else None


def is_error(line: str) -> bool:
    return bool(_ERROR.search(line)) and not _NO_ERROR.search(line.strip())


def gist(text: str) -> str:
    """What stays the same when the same thing is reported again: no times, counts or ids."""
    return " ".join(re.findall(r"[^\W_]+", _VARYING.sub(" ", text.lower())))[:200]
