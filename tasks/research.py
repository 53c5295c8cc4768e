"""Searching the web and fetching a page."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import urldefrag, urljoin

from prefect_pulse.errors import Refused
from prefect_pulse.wording import one_line

MOST_RESULTS = 6
MAX_PAGE_BYTES = 2_000_000
TIME_LIMIT_SECONDS = 30


@dataclass(frozen=True)
class Hit:
    title: str
    url: str
    text: str


@dataclass(frozen=True)
class Download:
    content_type: str
    text: str


@dataclass(frozen=True)
class Page:
    title: str
    markdown: str


def _search(query: str) -> list[Hit]:
    from ddgs import DDGS

    found = DDGS(timeout=TIME_LIMIT_SECONDS).text(query, max_results=MOST_RESULTS)
    return [Hit(hit["title"], hit["href"], hit["body"]) for hit in found]


def _download(url: str) -> Download:
    """pydantic-ai's guard refuses private addresses, after a redirect too, and connects to the address it checked."""
    from pydantic_ai._ssrf import safe_download

    request = safe_download(url, max_redirects=5, timeout=TIME_LIMIT_SECONDS, max_bytes=MAX_PAGE_BYTES)
    response = asyncio.run(asyncio.wait_for(request, TIME_LIMIT_SECONDS))
    return Download(response.headers.get("content-type", ""), response.text)


@dataclass(frozen=True)
class Web:
    """The way out to the web. Only code can supply another: no setting turns the guard off."""

    search: Callable[[str], list[Hit]] = _search
    download: Callable[[str], Download] = _download

    def hits(self, query: str) -> list[Hit]:
        try:
            return self.search(query)[:MOST_RESULTS]
        except Exception as error:  # Each engine behind the search fails in its own way.
            raise Refused(f"The search found nothing, or failed: {one_line(str(error), 200)}") from None

    def page(self, url: str) -> Page:
        try:
            found = self.download(url)
        except Exception as error:  # The guard, the network and the server each have their own errors.
            raise Refused(f"It could not be fetched ({type(error).__name__}): {one_line(str(error), 200)}") from None
        if "html" in found.content_type:
            return _from_html(found.text, url)
        if not any(kind in found.content_type for kind in ("text/", "json", "xml")):
            raise Refused(f"It is not text, but {one_line(found.content_type, 60) or 'of no stated type'}.")
        return Page(url, found.text)


def _from_html(html: str, url: str) -> Page:
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    soup = BeautifulSoup(html, "html.parser")
    title = one_line(soup.title.get_text(), 120) if soup.title else url
    for unread in soup(["head", "script", "style", "svg", "img", "form"]):
        unread.decompose()
    try:
        for link in soup("a", href=True):
            link["href"] = urldefrag(urljoin(url, str(link["href"]))).url
        return Page(title, MarkdownConverter(heading_style="ATX").convert_soup(soup).strip())
    except (RecursionError, ValueError):
        raise Refused("The page is too malformed to read.") from None
