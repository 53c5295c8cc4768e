"""soul.md: the goals and rules, in the owner's words."""

import re
from bisect import bisect_right
from datetime import date

from pydantic import BaseModel, ConfigDict

from prefect_pulse.workflow.dates import parse_date
from prefect_pulse.workflow.soul_blocks import MASK, Block, mask
from prefect_pulse.workflow.soul_markers import Marked, RuleKind
from prefect_pulse.workflow.soul_outline import read_outline


class Rule(BaseModel):
    """A constraint."""

    model_config = ConfigDict(frozen=True)

    text: str
    """On one line, without its bullet and markers."""
    kind: RuleKind | None = None
    confirmed_on: date | None = None
    unclear_date: str | None = None
    """The marker's date as typed, when it names no one day, like 01/02/2027. It confirms the rule all the same."""
    line: int = 0
    """The line of soul.md on which it starts, from 1."""

    @property
    def confirmed(self) -> bool:
        return bool(self.confirmed_on or self.unclear_date)


class Soul(BaseModel):
    """What a workflow is for, and what binds it."""

    model_config = ConfigDict(frozen=True)

    primary: list[str] = []
    secondary: list[str] = []
    success_criteria: list[str] = []
    rules: list[Rule] = []
    notes: str = ""
    """Whatever else the owner wrote, apart from comments."""


def parse_soul(text: str) -> Soul:
    outline = read_outline(text)
    line_starts = [0, *(ending.end() for ending in re.finditer(r"\r\n?|\n", text))]
    primary, secondary, success_criteria = (
        [entry.marked.text for entry in outline.entries if entry.section == section]
        for section in ("primary", "secondary", "success_criteria")
    )
    rules = [
        _rule(entry.marked, line=bisect_right(line_starts, entry.block.start))
        for entry in outline.entries
        if entry.section == "rules"
    ]
    notes = _notes(text, outline.notes)
    return Soul(primary=primary, secondary=secondary, success_criteria=success_criteria, rules=rules, notes=notes)


def _rule(marked: Marked, line: int) -> Rule:
    try:
        return Rule(
            text=marked.text, kind=marked.kind, confirmed_on=parse_date(marked.date) if marked.date else None, line=line
        )
    except ValueError:
        return Rule(text=marked.text, kind=marked.kind, unclear_date=marked.date, line=line)


def _notes(text: str, blocks: list[Block]) -> str:
    masked, _ = mask(text)
    pieces = []
    for block in blocks:
        written = (text if block.form == "code" else masked)[block.start : block.end].replace(MASK, "")
        pieces.append(written.rstrip() if block.form == "bullet" else f"\n{written.rstrip()}")
    return "\n".join("\n".join(pieces).splitlines()).strip()
