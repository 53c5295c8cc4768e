"""What an old backlog says of each of its issues, in whichever words it uses."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from prefect_pulse.errors import InputError
from prefect_pulse.ledger.backlog_records import Record, read_records
from prefect_pulse.metrics.exports.vocabulary import plain
from prefect_pulse.wording import clip, one_line, printable, suggest
from prefect_pulse.workflow.folder import digest
from prefect_pulse.workflow.mention import mention

MAX_ISSUES = 5000
MAX_TITLE, MAX_STEP, MAX_DETAIL = 300, 64, 4000

PARKING_LABELS = ("proposal_only", "queued_for_engineering", "awaiting_run", "blocked", "evidence_wait")

# Under each of Pulse's words, the others that a backlog has for it. Where a record has several, the earliest counts.
_COLUMNS = {
    "id": "issue_id key issue_key number ref",
    "title": "summary subject issue problem name",
    "status": "disposition state",
    "labels": "label tags parking_label parked_as",
    "step": "step_id step_name",
    "detail": "details description body text notes note",
    "finding": "findings review review_finding review_result review_outcome review_verdict verdict",
    "found_nothing": "nothing_wrong review_found_nothing",
}
_STATUSES = {
    "not_a_problem": "wont_fix invalid duplicate dismissed rejected false_positive",
    "fixed": "closed resolved done completed",
    **dict.fromkeys(PARKING_LABELS, ""),
    "open": "new reopened todo pending active in_progress user_decision platform_owned",
}
_NOTHING_WRONG = re.compile(
    r"none|ok|clean|notaproblem|(?:found)?(?:nothing(?:wrong)?|no(?:issue|problem|finding|fault)s?)(?:found)?"
)
_YES, _NO = ("true", "yes", "y", "1", "x"), ("false", "no", "n", "0")


def _spellings(words: dict[str, str]) -> dict[str, str]:
    return {plain(spelling): word for word, others in words.items() for spelling in (word, *others.split())}


_COLUMN_OF, _STATUS_OF = _spellings(_COLUMNS), _spellings(_STATUSES)


@dataclass(frozen=True)
class OldIssue:
    key: str
    """The same in every export of the backlog."""
    title: str
    step: str | None
    detail: str
    status: str
    """open, fixed, not_a_problem or a parking label."""
    found_nothing: bool

    @property
    def state(self) -> Literal["open", "parked", "closed"]:
        return "open" if self.status == "open" else "parked" if self.status in PARKING_LABELS else "closed"


def read_backlog(path: Path, redact: Callable[[str], str]) -> list[OldIssue]:
    found: dict[str, OldIssue] = {}
    for number, record in enumerate(read_records(path, _is_header), 1):
        if number > MAX_ISSUES:
            raise InputError(f"{path.name} is over the limit of {MAX_ISSUES:,} issues for a backlog. Split it up.")
        issue = _issue(record, redact)
        first = found.setdefault(issue.key, issue)
        if (first.status, first.found_nothing) != (issue.status, issue.found_nothing):
            raise InputError(f"{record.place}: the same issue stands above with another status or finding. Keep one.")
    return list(found.values())


def _is_header(headings: list[str]) -> bool:
    columns = set(map(_COLUMN_OF.get, headings))
    return "status" in columns and not columns.isdisjoint(("title", "detail"))


def _issue(record: Record, redact: Callable[[str], str]) -> OldIssue:
    old_id, title, step, detail, finding = (_first(record, it) for it in ("id", "title", "step", "detail", "finding"))
    if not (title := title or detail):
        raise InputError(f'{record.place} has no "title". Give it one, or remove it.')
    paragraphs = (detail, finding and f"Its review found: {finding}")
    return OldIssue(
        key=_key(old_id, step, title),
        title=one_line(redact(title), MAX_TITLE),
        step=one_line(redact(step), MAX_STEP) or None,
        detail=clip(redact("\n\n".join(filter(None, paragraphs))), MAX_DETAIL),
        status=_status(record),
        found_nothing=_found_nothing(record),
    )


def _key(old_id: str, step: str, title: str) -> str:
    """Not the id alone, since two backlogs may both count from 1. A spreadsheet may save the id 7 as 7.0."""
    parts = (" ".join(part.split()) for part in (old_id.removesuffix(".0"), step, title))
    return "backlog/" + digest(unicodedata.normalize("NFKC", "\n".join(parts)).casefold())


def _status(record: Record) -> str:
    """A record may have a status, a disposition and labels. The one that says most counts."""
    said = _texts(record, "status")
    for text in said or [""]:
        if plain(text) not in _STATUS_OF:
            cause = f"{mention(text)} is not a status" if text else 'there is no "status"'
            raise InputError(f"{record.place}: {cause}. {suggest(text[:64], _STATUSES)}")
    statuses = {_STATUS_OF[plain(text)] for text in said}
    if "open" in statuses and not statuses.isdisjoint(("fixed", "not_a_problem")):
        raise InputError(f"{record.place}: one status says that it is open, and another that it is closed. Keep one.")
    labels = {_STATUS_OF.get(plain(label)) for text in _texts(record, "labels") for label in re.split("[,;|]", text)}
    return next(status for status in _STATUSES if status in statuses or status in labels.intersection(PARKING_LABELS))


def _found_nothing(record: Record) -> bool:
    """Only when the record says so outright, since the issue then closes unseen."""
    flag = _first(record, "found_nothing")
    if not flag:
        return bool(_NOTHING_WRONG.fullmatch(plain(_first(record, "finding"))))
    if flag.lower() not in _YES + _NO:
        raise InputError(f'{record.place}: "found_nothing" is {mention(flag)}. Write true or false.')
    return flag.lower() in _YES


def _first(record: Record, column: str) -> str:
    return next(iter(_texts(record, column)), "")


def _texts(record: Record, column: str) -> list[str]:
    cells = [(heading, text) for heading, text in record.cells if _COLUMN_OF.get(heading) == column]
    cells.sort(key=lambda cell: list(_COLUMN_OF).index(cell[0]))
    return [text for _, cell in cells if (text := printable(unicodedata.normalize("NFC", cell)).strip())]
