"""Gives each block of soul.md its section. In doubt a block stays a rule, since a lost rule does the most harm."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from prefect_pulse.workflow.soul_blocks import Block, is_label, split_blocks, split_label
from prefect_pulse.workflow.soul_markers import Marked, split_markers
from prefect_pulse.workflow.soul_titles import Section, Title, exact_title, read_title

# The level of a heading that is only bold, ends in a colon, or stands alone: below all six of Markdown's.
INFORMAL = 7

_LONGEST_LEAD_IN = 200
# Below a rules heading, any other title, such as "Secondary" or "Note:", only divides the rules.
_END_RULES = ("goals", "success_criteria", "rules")
# A heading with one of these changes the meaning of what stands under it.
_BINDING = re.compile(
    r"\b(?:never|not|no|don['’]?ts?|avoid|only|always|banned|forbidden|prohibited)\b"
    r"|^\W*(?:if|when|unless|on|in|for|during|before|after)\b",
    re.IGNORECASE,
)
_PLACEHOLDER = re.compile(r"[(*_]*(?:none(?: yet)?|n/a|tbd|todo)[.)*_]*", re.IGNORECASE)
_ESCAPES = {"<!--": "&lt;!--", "-->": "--&gt;"}


class Entry(NamedTuple):
    """A goal or a rule."""

    block: Block
    section: Section
    marked: Marked
    """Its words and markers, with those of its lead-in."""
    lead_in: str = ""
    """The start that it shares with its neighbours, such as "Never mention: "."""
    label: str = ""
    """A title on the same line, such as "Primary: "."""


class Heading(NamedTuple):
    block: Block
    section: Section
    level: int
    lead_in: Marked | None = None


@dataclass
class Outline:
    entries: list[Entry] = field(default_factory=list)
    headings: list[Heading] = field(default_factory=list)
    """Those that name a section."""
    notes: list[Block] = field(default_factory=list)


def read_outline(text: str) -> Outline:
    blocks = split_blocks(text)
    reader = _Reader()
    if _opens_with_document_title(blocks):
        reader.outline.notes.append(blocks.pop(0))
    for block, below in zip(blocks, [*blocks[1:], None], strict=False):
        reader.read(block, below)
    return reader.outline


def escape(words: str) -> str:
    """One line of words, written so that after a bullet it reads as those words and nothing more."""
    for mark, escaped in _ESCAPES.items():
        words = words.replace(mark, escaped)
    is_special = exact_title(words) or split_label(words)[0] or _PLACEHOLDER.fullmatch(words)
    return f"\\{words}" if is_special or re.match(r"\\|\[[ xX]?\]", words) else words


def unescape(words: str) -> str:
    for mark, escaped in _ESCAPES.items():
        words = words.replace(escaped, mark)
    return words.removeprefix("\\")


def _opens_with_document_title(blocks: list[Block]) -> bool:
    """As "# Goals and rules" does, above a "## Rules"."""
    title = read_title(blocks[0].words) if blocks and blocks[0].level == 1 else None
    if not title or title.is_exact:
        return False
    next_up = next((block for block in blocks[1:] if block.form != "paragraph"), None)
    is_named_again = any(block.level > 1 and exact_title(block.words) == title.section for block in blocks)
    return is_named_again and next_up is not None and next_up.form == "heading"


class _Reader:
    def __init__(self) -> None:
        self.outline = Outline()
        self.open: list[Heading] = []
        self.lead_ins: list[tuple[int, Marked]] = []
        """The open ones, each with the depth that its bullets exceed."""

    @property
    def section(self) -> Section:
        return self.open[-1].section if self.open else "notes"

    @property
    def under_rules_heading(self) -> bool:
        return any(heading.section == "rules" and heading.level < INFORMAL for heading in self.open[-2:])

    def read(self, block: Block, below: Block | None) -> None:
        if block.form == "code":
            self.outline.notes.append(block)
            return
        while self.lead_ins and (block.form != "bullet" or block.depth <= self.lead_ins[-1][0]):
            self.lead_ins.pop()
        marked = split_markers(block.words)
        if marked.has_markers or not self._read_heading(block, below):
            self._read_entry(block, below, marked)

    def _read_heading(self, block: Block, below: Block | None) -> bool:
        words = block.words
        title = self._title(block)
        is_followed = below is not None and (below.form != "heading" or 0 < block.level < below.level)
        is_subheading = block.form == "paragraph" and is_label(words) and len(words.split()) <= 4 and is_followed
        if not (title or block.level or (is_subheading and not _BINDING.search(words))):
            return False
        opens_section = self._enter(block, title)
        if opens_section and self.section != "notes":
            self.outline.headings.append(self.open[-1])
        elif self.section == "rules" and _BINDING.search(words):
            if not is_followed or len(words) > _LONGEST_LEAD_IN:
                return False
            self.open[-1] = self.open[-1]._replace(lead_in=Marked(_as_lead_in(words)))
        else:
            self.outline.notes.append(block)
        return True

    def _title(self, block: Block) -> Title | None:
        words = block.words
        could_lead_in = self.section == "rules" and _BINDING.search(words)
        if block.level or (block.form == "paragraph" and is_label(words) and not could_lead_in):
            return read_title(words)
        if words.startswith("\\") or (block.form == "bullet" and self.under_rules_heading):
            return None
        section = exact_title(words)
        return Title(section, is_exact=True) if section and (section != "notes" or not block.bullet) else None

    def _enter(self, block: Block, title: Title | None) -> bool:
        """Go under a heading, and say whether it opens a section or only divides one."""
        level = block.level or INFORMAL
        # Informal headings have no levels to say whether "Tone:" ends "Rules:" or divides it.
        divides_rules = level == INFORMAL and self.section == "rules" and not title
        while self.open and self.open[-1].level >= level:
            self.open.pop()
        section: Section = "rules" if divides_rules else self.section
        if title and section == "rules" and not (title.is_exact and title.section in _END_RULES):
            title = None
        lead_in = self.open[-1].lead_in if self.open and not title else None
        self.open.append(Heading(block, title.section if title else section, level, lead_in))
        return title is not None

    def _read_entry(self, block: Block, below: Block | None, marked: Marked) -> None:
        label, section = self._read_label(block)
        if label:
            marked = split_markers(block.words.removeprefix(label))
        if marked.kind or (marked.date and section == "notes"):
            section = "rules"
        if section == "notes" or not marked.text or _PLACEHOLDER.fullmatch(marked.text):
            self.outline.notes.append(block)
            return
        lead_in = (self.lead_ins[-1][1] if self.lead_ins else self.open[-1].lead_in if self.open else None) or Marked(
            ""
        )
        whole = Marked(lead_in.text + unescape(marked.text), marked.kind or lead_in.kind, marked.date or lead_in.date)
        if section == "rules" and below and _leads_into(block, whole.text, below):
            depth = block.depth if block.form == "bullet" else -1
            self.lead_ins.append((depth, whole._replace(text=_as_lead_in(whole.text))))
        else:
            self.outline.entries.append(
                Entry(block, "primary" if section == "goals" else section, whole, lead_in.text, label)
            )

    def _read_label(self, block: Block) -> tuple[str, Section]:
        """The title that starts a block, if it counts here, and the section of the words after it."""
        label = "" if block.words.startswith("\\") else split_label(block.words)[0]
        section = exact_title(label)
        if not section or section == "notes" or self.under_rules_heading:
            return "", self.section
        if block.form == "bullet":
            return ("", "rules") if self.section == "rules" else (label, section)
        self._enter(block, Title(section, is_exact=True))
        return label, self.section


def _leads_into(block: Block, words: str, below: Block) -> bool:
    """Whether the bullets below finish the block's sentence, as under "Never mention:"."""
    if below.form != "bullet" or len(words) > _LONGEST_LEAD_IN or not is_label(words):
        return False
    return below.depth > block.depth if block.form == "bullet" else bool(_BINDING.search(words))


def _as_lead_in(words: str) -> str:
    return words.replace("**", "").strip("_: ") + ": "
