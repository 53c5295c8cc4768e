"""The manual's pages, as GitHub shows them."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [
    str(path.relative_to(ROOT))
    for pattern in ("*.md", "docs/*.md", "examples/*/*.md")
    for path in sorted(ROOT.glob(pattern))
]


@dataclass(frozen=True)
class Block:
    """A block of shell commands. A comment on the line above it, which no reader sees, says how it differs."""

    place: str
    text: str
    remark: str

    @property
    def is_run(self):
        return not self.remark.startswith("not run: ")

    @property
    def ready_at(self):
        """What it prints, or the address at which it answers, once the reader can go on."""
        found = re.fullmatch(r'runs until stopped; ready at "(.+)"', self.remark)
        return found and found[1]


def _tokens(page):
    return MarkdownIt().enable("table").parse((ROOT / page).read_text())


def blocks(page):
    for above, token in pairwise(_tokens(page)):
        if token.type == "fence" and token.info == "sh":
            remark = re.fullmatch(r"<!-- (.+) -->\n", above.content) if above.type == "html_block" else None
            yield Block(f"{page}:{token.map[0] + 1}", token.content, remark[1] if remark else "")


def links(page):
    inline = (child for token in _tokens(page) for child in token.children or ())
    return [it.attrs.get("href") or it.attrs["src"] for it in inline if it.type in ("link_open", "image")]


def anchors(page):
    seen = Counter()
    for opening, title in pairwise(_tokens(page)):
        if opening.type == "heading_open":
            name = re.sub(r"[^\w -]", "", "".join(it.content for it in title.children).lower()).replace(" ", "-")
            yield f"{name}-{seen[name]}" if seen[name] else name
            seen[name] += 1
