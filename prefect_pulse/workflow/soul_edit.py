"""Edits to soul.md, text in and text out. Each is read back, and refused unless it changed only what it should."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import date

from prefect_pulse.errors import InputError
from prefect_pulse.wording import one_line
from prefect_pulse.workflow.soul_blocks import MASK, Block, mask
from prefect_pulse.workflow.soul_markers import Marked, RuleKind, split_markers
from prefect_pulse.workflow.soul_outline import INFORMAL, Entry, Outline, escape, read_outline, unescape
from prefect_pulse.workflow.soul_titles import GoalSection, Section

EntryCounts = Counter[tuple[Section, Marked]]

_RULES: tuple[Section, ...] = ("rules",)
_GOALS: tuple[Section, ...] = ("primary", "secondary", "success_criteria")
_NEW_TITLES = {
    "primary": "Goals",
    "secondary": "Secondary goals",
    "success_criteria": "Success criteria",
    "rules": "Constraints",
}
_LINE_ENDING = re.compile(r"\r\n?|\n")


def confirm_rule(text: str, rule_text: str, today: date) -> str:
    return _stamp(text, rule_text, today)


def reword_rule(text: str, rule_text: str, new_text: str, today: date) -> str:
    """The rule keeps its class, whatever markers the new text has."""
    return _stamp(text, rule_text, today, words=_own_words(new_text))


def remove_rule(text: str, rule_text: str) -> str:
    return _remove_all(text, rule_text, _RULES)


def add_rule(text: str, rule_text: str, kind: RuleKind | None, today: date) -> str:
    """A rule that is there already is confirmed, and takes the class if one is given."""
    if _find(text, rule_text, _RULES):
        return _stamp(text, rule_text, today, kind=kind)
    return _add(text, "rules", Marked(_own_words(rule_text), kind, today.isoformat()))


def add_goal(text: str, goal: str, section: GoalSection) -> str:
    """A goal that is in another section moves to this one."""
    found = _find(text, goal, _GOALS)
    if any(entry.section == section for entry in found):
        return text
    return _add(remove_goal(text, goal) if found else text, section, Marked(_own_words(goal)))


def remove_goal(text: str, goal: str) -> str:
    return _remove_all(text, goal, _GOALS)


def _own_words(new_text: str) -> str:
    words = split_markers(new_text.replace(MASK, " ")).text
    if not any(character.isalnum() for character in words):
        raise InputError("soul.md: a goal or a rule cannot be empty. Write it in words.")
    return unescape(escape(words))


def _find(text: str, words: str, sections: tuple[Section, ...]) -> list[Entry]:
    """The entries with these words, or failing that, those that differ only in letter case or a full stop."""
    entries = [entry for entry in read_outline(text).entries if entry.section in sections]
    wanted = split_markers(words.replace(MASK, " ")).text
    loosely = wanted.casefold().rstrip(".")
    exact = [entry for entry in entries if entry.marked.text in (words, wanted)]
    return exact or [entry for entry in entries if entry.marked.text.casefold().rstrip(".") == loosely]


def _require(text: str, words: str, sections: tuple[Section, ...]) -> list[Entry]:
    """The entries with these words, last first, so that changing one does not move the next."""
    if found := _find(text, words, sections):
        return found[::-1]
    noun = "rule" if sections == _RULES else "goal"
    raise InputError(f'soul.md has no {noun} "{one_line(words, 80)}". Give its words as they stand in the file now.')


def _stamp(text: str, rule_text: str, today: date, words: str = "", kind: RuleKind | None = None) -> str:
    displaced = []
    for entry in _require(text, rule_text, _RULES):
        marked = Marked(words or entry.marked.text, kind or entry.marked.kind, today.isoformat())
        if marked.text.startswith(entry.lead_in):
            expected = _counts(read_outline(text).entries) - _counts([entry]) + Counter([(entry.section, marked)])
            text = _first_that_holds(expected, _rewrites(text, entry, marked))
        else:
            text = _remove(text, entry)
            displaced.append(marked)
    for marked in displaced:
        text = _add(text, "rules", marked)
    return text


def _rewrites(text: str, entry: Entry, marked: Marked) -> Iterator[str]:
    block = entry.block
    own = marked._replace(text=escape(marked.text.removeprefix(entry.lead_in)))
    hidden = re.compile(f"{MASK}+").finditer(mask(text)[0], block.start, block.end)
    comments = "".join(f" {text[comment.start() : comment.end()].strip()}" for comment in hidden)
    # A paragraph may need a bullet to stay apart from the one above.
    for bullet in (block.bullet, "- "):
        yield f"{text[: block.start]}{block.indent}{bullet}{entry.label}{own}{comments}{text[block.end :]}"


def _remove_all(text: str, words: str, sections: tuple[Section, ...]) -> str:
    for entry in _require(text, words, sections):
        text = _remove(text, entry)
    return text


def _remove(text: str, entry: Entry) -> str:
    expected = _counts(read_outline(text).entries) - _counts([entry])
    return _first_that_holds(expected, _removals(text, entry, expected))


def _removals(text: str, entry: Entry, expected: EntryCounts) -> Iterator[str]:
    block = entry.block
    yield (rest := _cut(text, block))
    # What is left of its line may be needed, as a heading or to keep its neighbours apart.
    yield text[: block.start] + entry.label.rstrip() + text[block.end :]
    # A lead-in with nothing left under it would read as a rule, so it goes too.
    while above := [other for other in read_outline(rest).entries if other.block.start < block.start]:
        if (above[-1].section, above[-1].marked) in expected:
            return
        yield (rest := _cut(rest, block := above[-1].block))


def _cut(text: str, block: Block) -> str:
    ending = _LINE_ENDING.match(text, block.end)
    return text[: block.start] + text[ending.end() if ending else block.end :]


def _add(text: str, section: Section, marked: Marked) -> str:
    outline = read_outline(text)
    expected = _counts(outline.entries) + Counter([(section, marked)])
    line = str(marked._replace(text=escape(marked.text)))
    return _first_that_holds(expected, _insertions(text, outline, section, line))


def _insertions(text: str, outline: Outline, section: Section, line: str) -> Iterator[str]:
    """The places for a new line, best first: at the end of its section, under its heading, or in a new section."""
    entries = [entry for entry in outline.entries if entry.section == section and not entry.lead_in]
    bullets = [entry.block for entry in entries if entry.block.form == "bullet"]
    bullet = _next_bullet(bullets, outline)
    if entries:
        yield _insert(text, entries[-1].block.end, [bullet + line])
    headings = [heading for heading in outline.headings if heading.section == section]
    goals = [heading for heading in outline.headings if heading.section == "goals"]
    for heading in (headings or (goals if section == "primary" else []))[:1]:
        yield _insert(text, heading.block.end, [bullet + line])
        yield _insert(text, heading.block.end, [bullet + line, ""])
    hashes = "#" * min((heading.level for heading in outline.headings if heading.level < INFORMAL), default=2)
    primary = [entry.block for entry in outline.entries if entry.section == "primary"]
    if section == "secondary" and goals and primary:
        yield _insert(text, primary[-1].end, ["", f"{hashes[:5]}# Secondary", bullet + line])
    for marks in (hashes, "#"):
        yield _append(text, [f"{marks} {_NEW_TITLES[section]}", bullet + line])


def _next_bullet(bullets: list[Block], outline: Outline) -> str:
    """The indent and bullet that follow the outermost of these, or else the file's usual bullet."""
    if not bullets:
        used = (entry.block.bullet for entry in outline.entries)
        return next((bullet for bullet in used if re.fullmatch(r"\W\s+", bullet)), "- ")
    last = min(reversed(bullets), key=lambda block: block.depth)
    bullet = re.sub(r"\d+(?=[.)]\s*(?:\[|$))", lambda number: str(int(number[0]) + 1), last.bullet)
    return last.indent + re.sub(r"\[[xX]\]", "[ ]", bullet).rstrip() + " "


def _line_ending(text: str) -> str:
    ending = _LINE_ENDING.search(text)
    return ending[0] if ending else "\n"


def _insert(text: str, line_end: int, lines: list[str]) -> str:
    return _line_ending(text).join([text[:line_end], *lines]) + text[line_end:]


def _append(text: str, lines: list[str]) -> str:
    ending = _line_ending(text)
    gap = "" if not text or text.endswith(ending * 2) else ending if text.endswith(ending) else ending * 2
    return text + gap + ending.join(lines) + ending


def _counts(entries: Iterable[Entry]) -> EntryCounts:
    return Counter((entry.section, entry.marked) for entry in entries)


def _first_that_holds(expected: EntryCounts, candidates: Iterable[str]) -> str:
    for candidate in candidates:
        if _counts(read_outline(candidate).entries) == expected:
            return candidate
    raise InputError("soul.md: this change would alter how the lines around it read. Make it by hand.")
