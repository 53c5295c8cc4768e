"""A workflow's files as something to read. Markup in them stays text, and nothing in them loads."""

import csv
import io
from dataclasses import dataclass
from functools import cache
from pathlib import PurePosixPath
from typing import Any

import nh3
from markdown_it import MarkdownIt
from markupsafe import Markup, escape

from prefect_pulse.app.redacting import redactor
from prefect_pulse.errors import InputError
from prefect_pulse.wording import printable
from prefect_pulse.workflow.folder import Workflow
from prefect_pulse.workflow.privacy import Privacy
from prefect_pulse.workflow.reading import read_text

FIRST_CHARACTERS = 20_000
_TAGS = {"a", "blockquote", "br", "code", "em", "hr", "li", "ol", "p", "pre", "s", "strong", "ul"}
_TAGS |= {"h2", "h3", "h4", "h5", "h6", "table", "tbody", "td", "th", "thead", "tr"}


@dataclass(frozen=True)
class Document:
    text: str
    is_whole: bool
    html: Markup | None = None
    rows: list[list[str]] | None = None


def read(workflow: Workflow, name: str, whole: bool) -> Document:
    file = Privacy(workflow).readable(name)
    if not file.is_file():
        raise InputError(f"There is no file {name} in this workflow. It may have been moved or removed.")
    if "\0" in (text := read_text(file)):
        raise InputError(f"{name} is not text, so it cannot be shown here. Open it in the workflow's folder.")
    with redactor(workflow) as redact:
        text = printable(redact(text))
    is_whole = whole or len(text) <= FIRST_CHARACTERS
    if not is_whole:
        text = text[:FIRST_CHARACTERS].rpartition("\n")[0] or text[:FIRST_CHARACTERS]
    match PurePosixPath(name).suffix.lower():
        case ".md" | ".markdown":
            return Document(text, is_whole, html=markdown(text))
        case ".csv" | ".tsv":
            return Document(text, is_whole, rows=_rows(text))
    return Document(text, is_whole)


def markdown(text: str) -> Markup:
    parser = _parser()
    tokens = parser.parse(text)
    for token in (token for token in tokens if token.type.startswith("heading_")):
        token.tag = f"h{min(int(token.tag[1]) + 1, 6)}"  # The page has its own h1.
    return Markup(
        nh3.clean(
            parser.renderer.render(tokens, parser.options, {}),
            tags=_TAGS,
            attributes={"a": {"href"}, "ol": {"start"}},
            url_schemes={"http", "https", "mailto"},
            set_tag_attribute_values={"table": {"tabindex": "0"}},  # A wide one scrolls, by keyboard too.
        )
    )


@cache
def _parser() -> MarkdownIt:
    def image_as_text(_renderer: Any, tokens: Any, index: int, *_: Any) -> str:
        return str(escape(f"![{tokens[index].content}]({tokens[index].attrs['src']})"))

    parser = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"])
    parser.add_render_rule("image", image_as_text)
    return parser


def _rows(text: str) -> list[list[str]] | None:
    delimiter = max(",;\t", key=text[:2000].count)
    try:
        return [row for row in csv.reader(io.StringIO(text), delimiter=delimiter) if row]
    except csv.Error:
        return None
