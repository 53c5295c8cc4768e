"""Cuts soul.md into headings, bullets and paragraphs.

A Markdown parser would follow the standard where this follows the owner: it would run "Rules:" into the bullet above,
miss a • and let an unclosed fence swallow every rule below it.
"""

import re
from dataclasses import dataclass
from typing import Literal

from prefect_pulse.workflow.soul_markers import ends_with_marker, split_markers, starts_with_marker
from prefect_pulse.workflow.soul_titles import exact_title, read_title

MASK = "\0"

# Each search stops at the next opener of its kind, which keeps the whole linear.
_HIDDEN = re.compile(
    r"(?P<fence>^[ \t]*+(?P<ticks>`{3,6}+|~{3,6}+)[^`\n]*+\n"
    r"(?:(?![ \t]*+(?P=ticks)).*+\n)*+[ \t]*+(?P=ticks)[`~ \t]*+$)"
    r"|(?P<span>`[^`\n]++`)"
    r"|^[ \t]*+<!--(?s:(?!<!--|-->).)*+-->"
    r"|<!--(?s:(?!<!--|-->|\n[ \t]*+[-*+#\n]).)*+(?:\n[ \t]*+)?-->",
    re.MULTILINE,
)
_WRAPPER = re.compile(r"\s*+```(?:markdown|md)\b")
_LINE = re.compile(r"([^\r\n]*)(?:\r\n?|\n|\Z)")
_PARTS = re.compile(
    r"(?P<indent>[\s>]*+)"
    r"(?:(?P<hashes>#{1,6}(?=\s)|#{2,6}(?!#))\s*"
    r"|(?P<bullet>(?:(?:[-*+–—]|\(?(?P<number>\d{1,4})(?:\.\d\d?)*[.)]|\(?[a-z]\)|[a-z]\.)(?:\s+|$)"
    r"|[•◦▪▫‣⁃·●○■□☐☑✓✔→\uf0b7]\s*|-(?=[^\W\d]|\[)|\d\d?[.)](?=[A-Z\[]))?(?:\[[ xX]?\]\s+)?))"
    r"(?P<words>.*)"
)
_RULED_LINE = re.compile(r"[-*_=|:#\s]*|\s*(?:```|~~~)[`~]*\w*\s*")
_UNDERLINE = re.compile(r"\s*(?:={2,}|-{2,})\s*")
_BOLD = re.compile(r"(\*\*|__)[^*_]+\1:?")
_LABEL = re.compile(r"([^:]{1,30}):[*_]{0,2} +(?=\S)")
SENTENCE_END = re.compile(r"[.!?。][\"”’')*_]{0,3}\Z")


@dataclass(slots=True)
class Block:
    form: Literal["heading", "bullet", "paragraph", "code"]
    start: int
    end: int
    """Offsets in the text, without the last line ending."""
    lines: list[str]
    indent: str = ""
    bullet: str = ""
    """With the space after it. A heading's is its hashes."""
    level: int = 0

    @property
    def words(self) -> str:
        return " ".join(" ".join(self.lines).split())

    @property
    def depth(self) -> int:
        return len(self.indent.expandtabs(4))


def split_blocks(text: str) -> list[Block]:
    masked, fences = mask(text)
    blocks: list[Block] = []
    above: Block | None = None
    for match in _LINE.finditer(masked):
        start, end = match.span(1)
        line = match[1].replace(MASK, "").lstrip("\ufeff")
        if start in fences:
            blocks.append(Block("code", start, end, [text[start:end]]))
            above = None
        elif MASK in match[1] and not line.strip():
            continue
        elif _RULED_LINE.fullmatch(line):
            if above and _UNDERLINE.fullmatch(line) and _could_be_underlined(above):
                above.form, above.level, above.end = "heading", 1 if "=" in line else 2, end
            above = None
        else:
            block = _read_line(line, start, end)
            if above and _continues(above, block):
                above.lines.append(line.lstrip("> \t").strip())
                above.end = end
            else:
                blocks.append(above := block)
    return blocks


def mask(text: str) -> tuple[str, set[int]]:
    """The text with each character of a comment or a code fence masked, and where the fences start."""
    unix = text.replace("\r\n", " \n").replace("\r", "\n")
    # A whole file that was pasted with its fence is not an example.
    wrapper = _WRAPPER.match(unix)
    pieces, fences, done = [], set(), 0
    for match in _HIDDEN.finditer(unix, wrapper.end() if wrapper else 0):
        if match["span"]:
            continue
        end = match.end() - (text[match.end() - 1] == "\r")
        pieces += [text[done : match.start()], MASK * (end - match.start())]
        done = end
        if match["fence"]:
            fences.add(match.start())
    return "".join(pieces) + text[done:], fences


def split_label(words: str) -> tuple[str, str]:
    """The title and the rest of a line such as "Primary: 40 sign-ups a day". The title may be empty."""
    label = _LABEL.match(words)
    return (label[0], words[label.end() :]) if label and exact_title(label[1]) else ("", words)


def is_label(words: str) -> bool:
    """Whether a line is set like a heading: in bold, or with a colon at its end."""
    return words.rstrip("*_").endswith(":") or (bool(_BOLD.fullmatch(words)) and not SENTENCE_END.search(words))


def _read_line(line: str, start: int, end: int) -> Block:
    parts = _PARTS.match(line)
    assert parts, "every part is optional"
    indent, hashes, bullet, words = parts["indent"], parts["hashes"], parts["bullet"], parts["words"].strip()
    if not hashes and not bullet and words.startswith("#") and exact_title(words):
        hashes = "#"  # Without a space, anything else is a hashtag.
    if hashes:
        return Block("heading", start, end, [words.strip("# ")], indent, f"{hashes} ", len(hashes))
    return Block("bullet" if bullet else "paragraph", start, end, [words], indent, bullet)


def _could_be_underlined(block: Block) -> bool:
    words = block.words
    if block.form == "bullet":
        return block.bullet[0].isdigit() and bool(exact_title(words))
    is_short_line = block.form == "paragraph" and len(block.lines) == 1
    return is_short_line and not SENTENCE_END.search(words) and not split_markers(words).has_markers


def _continues(above: Block, line: Block) -> bool:
    """Whether a line is the wrapped rest of the block above it."""
    if "heading" in (above.form, line.form) or line.lines[0].startswith("|"):
        return False
    is_indented = line.depth > above.depth
    if line.form == "bullet":
        # As in "150 to" and, below it, "350. Never more."
        return is_indented and line.depth >= above.depth + 2 and bool(re.match(r"\d{3}", line.bullet))
    last, words = above.lines[-1], line.lines[0]
    if len(above.lines) == 1 and (exact_title(last) or (above.form == "paragraph" and _stands_alone(last))):
        return False
    if is_indented and above.form == "bullet":
        return True
    return not (_stands_alone(words) or split_label(words)[0] or _starts_another(above, words))


def _stands_alone(words: str) -> bool:
    if words[:1].islower():
        return words.endswith(":") and bool(exact_title(words))
    if is_label(words):
        return len(words.split()) <= 4 or bool(_BOLD.fullmatch(words) or read_title(words))
    return bool(exact_title(words))


def _starts_another(above: Block, words: str) -> bool:
    """People who use no bullets write one rule a line."""
    last = " ".join(above.lines[-2:]) if len(above.lines[-1]) < 40 else above.lines[-1]
    own_words = split_markers(words).text
    if not own_words or own_words.lower().startswith("(user"):
        return False
    if ends_with_marker(last):
        return len(above.lines) > 2 or bool(split_markers(above.words).text)
    if starts_with_marker(words):
        return True
    is_plain = above.form == "paragraph" and not starts_with_marker(above.lines[0])
    return is_plain and not words[0].islower() and bool(SENTENCE_END.search(last[-5:]))
