"""What a line of a step's output reports, and when two reports are the same."""

import re

_STAMP = r"[\[(]?\d[\d\-/:.,TZ+ ]{4,40}[\])]?[\s|:-]{0,5}"
_DECORATION = rf"(?:{_STAMP})?[\s>*_`•+-]{{0,20}}(?:\d{{1,3}}[.)]\s)?[\s#*_`⚠\ufe0f]{{0,10}}"
# Anchored at the start, since a traceback can quote the source line that prints one.
_CONCERN = re.compile(rf"{_DECORATION}concerns?[*_`]{{0,4}} ?:(?P<text>.*)", re.IGNORECASE)
_METRIC = re.compile(
    rf"{_DECORATION}metric[*_`]{{0,4}} ?:[\s*_`]{{0,10}}(?P<id>\w[\w.-]*)\s*(?P<operator>\+?=)\s*(?P<rest>.*)",
    re.IGNORECASE,
)
_NOTHING = re.compile(
    r"(?:(?:there (?:are|were) |i have )?(?:none|nothing|n/?a|nil|null|0|no(?: \w+)?? (?:concern|issue|problem)s?|no)"
    r"(?: (?:found|noted|identified|detected|observed|today|so far|to (?:report|flag|note)|(?:at )?this (?:time|run)))*"
    r"(?:\W+(?:all|everything)(?: is| looks)? (?:good|fine|ok|well))?)?"
)

_LEVEL = r"(?:ERROR|CRITICAL|FATAL)(?![\w=])"
_ERROR_FORMS = (
    # A logger's level, after its time, name and the like, but not in the middle of a sentence.
    rf"(?:[\w.\[\](){{}}/:,+|=-]{{1,60}}\s{{1,10}}){{0,6}}?(?<![a-z]{{2}} )[\[(<|]?{_LEVEL}",
    rf"(?:{_STAMP})?[\w.]{{1,60}}(?: - |[ :]){_LEVEL}",
    rf"(?:{_STAMP})?\s*(?i:(?:##)?\[(?:error|fatal|critical) *\]|(?:::)?(?:(?:fatal|unexpected) )?(?:error|fatal):)",
    # What a script prints when it catches an exception.
    r"Error (?!(?:handling|reporting|logging|tracking)\b[^:]*$)[a-z]+ing\b|An (?:\w+ )?error (?:has )?occurred",
    r"(?:Uncaught )?(?:[\w.]{0,80}[a-zA-Z])?(?:Error|Exception)(?: \[\w+\])?: ",
    # Shell tools.
    r"[\w./-]{1,60}:? (?:fatal )?error: |jq: error |npm (?:ERR!|error) |curl: \(\d+\) |make.{0,6}: \*\*\* .*Error \d",
    r"[\w./-]{1,60}: .{0,300}(?:: (?:command )?not found|No such file or directory|Permission denied)$",
)
_ERROR = re.compile("|".join(_ERROR_FORMS))
_ERROR_FIELD = re.compile(r"""\b(?:level|levelname|severity)"? ?[=:] ?"?(?:error|critical|fatal)\b|"level":[56]0\b""")
_FIRST_LEVEL = re.compile(r"\b(?P<calm>INFO|DEBUG)\b|ERROR|CRITICAL|FATAL|Error|error")
_NO_ERROR = re.compile(
    r"^(?:no|0) (?:error|critical|fatal)"
    r"|(?:error|critical|fatal)s?(?: count| rate)?\]?:? *(?:0|0\.0+|none|null|false)[.%]?$"
)

_VARYING = re.compile(
    r"\b[0-9a-f]{8}-[0-9a-f-]{27}\b|\b(?:0x)?(?=[a-f]{0,16}\d)[0-9a-f]{6,}\b|/tmp/\S+|\?\S{1,100}=\S*|\d+"
)

TRACEBACK = "Traceback (most recent call last):"
CHAINED = ("another exception occurred:", "direct cause of the following exception:")
CLUES = (
    *(b"concern", b"metric", b"error", b"critical", b"fatal", b"exception", b"traceback"),
    *(b'"level":50', b'"level":60', b"npm err!", b"curl: (", b"not found", b"no such file", b"permission denied"),
)
"""Every line that reports something holds one of these, in lower case. Searching for them first is far quicker."""


def concern_in(line: str) -> str | None:
    match = _CONCERN.match(line)
    text = match["text"].strip(" \t\r*_`") if match else ""
    return None if _NOTHING.fullmatch(text.lower().strip(" .!-–—()[]\"'*_`")) else text


def is_report(line: str) -> bool:
    """Whether the line is addressed to Pulse, even if it says "None"."""
    lowered = line.lower()
    return ("concern" in lowered or "metric" in lowered) and bool(_CONCERN.match(line) or _METRIC.match(line))


def metric_in(line: str) -> tuple[str, bool, str] | None:
    """The metric's id, whether the value adds to today's, and the rest of the line."""
    match = _METRIC.match(line)
    return (match["id"], match["operator"] == "+=", match["rest"].strip(" \t\r*_`")) if match else None


def is_error(line: str) -> bool:
    level, lowered = _FIRST_LEVEL.search(line, 0, 80), line.lower().strip()
    if level and level["calm"]:
        return False
    return bool(_ERROR.match(line) or _ERROR_FIELD.search(lowered)) and not _NO_ERROR.search(lowered)


def gist(text: str, limit: int = 200) -> str:
    """What stays the same when the same thing is reported again: no times, counts or ids."""
    return " ".join(re.findall(r"[^\W_]+", _VARYING.sub(" ", text.lower())))[:limit]
