"""Searching the web and fetching a page, within limits of size and time."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar
from urllib.parse import urldefrag, urljoin

from prefect_pulse.errors import Refused
from prefect_pulse.tasks.addresses import addresses_in, is_address
from prefect_pulse.wording import one_line

MOST_RESULTS = 6
MOST_REDIRECTS = 5
MAX_PAGE_BYTES = 2_000_000
TIME_LIMIT_SECONDS = 30
_ENGINE_SECONDS = 8

_Found = TypeVar("_Found")


@dataclass(frozen=True)
class Hit:
    title: str
    url: str
    text: str


@dataclass(frozen=True)
class Download:
    url: str
    """Where the redirects ended."""
    content_type: str
    text: str


@dataclass(frozen=True)
class Page:
    title: str
    markdown: str
    addresses: set[str]


def search(query: str) -> list[Hit]:
    from ddgs import DDGS

    found = DDGS(timeout=_ENGINE_SECONDS).text(query, max_results=MOST_RESULTS)
    return [Hit(hit["title"], hit["href"], hit["body"]) for hit in found]


def download(url: str, *, allow_local: bool = False) -> Download:
    """pydantic-ai's guard refuses private addresses, after a redirect too, and connects to the address it checked."""
    from bs4 import UnicodeDammit
    from pydantic_ai._ssrf import safe_download

    hops: list[str] = []  # The response knows only the IP address that it came from.
    request = safe_download(
        url,
        allow_local=allow_local,
        max_redirects=MOST_REDIRECTS,
        max_bytes=MAX_PAGE_BYTES,
        per_request_headers=lambda hop: hops.append(hop.url),
    )
    response = asyncio.run(asyncio.wait_for(request, TIME_LIMIT_SECONDS))
    # Many pages name their encoding only in their own markup, where the HTTP client does not look.
    stated = [response.charset_encoding] if response.charset_encoding else []
    text = UnicodeDammit(response.content, stated, is_html=True, user_encodings=["utf-8"]).unicode_markup
    return Download(hops[-1], response.headers.get("content-type", "").lower(), text or "")


@dataclass(frozen=True)
class Web:
    """The way out to the web. Only code can supply another: no setting turns the guard off."""

    search: Callable[[str], list[Hit]] = search
    download: Callable[[str], Download] = download

    def hits(self, query: str) -> list[Hit]:
        try:
            return _in_time(lambda: [hit for hit in self.search(query) if is_address(hit.url)][:MOST_RESULTS])
        except Exception as error:  # Each engine behind the search fails in its own way.
            raise Refused(f"The search failed: {_cause(error)}. Try other words once, or do without.") from None

    def page(self, url: str) -> Page:
        try:
            return _in_time(lambda: _read(self.download(url)))
        except Exception as error:  # The guard, the network, the server and the parser each have their own errors.
            raise Refused(f"The page could not be read: {_cause(error)}. Use another source.") from None


def _in_time(work: Callable[[], _Found]) -> _Found:
    """The libraries time each engine or each read, and not the whole."""
    pool = ThreadPoolExecutor(1)
    try:
        return pool.submit(work).result(TIME_LIMIT_SECONDS)
    finally:
        pool.shutdown(wait=False)


def _cause(error: Exception) -> str:
    """Only the first sentence, since the rest is advice for a programmer, such as how to turn the guard off."""
    if isinstance(error, TimeoutError):
        return f"it took more than {TIME_LIMIT_SECONDS} s"
    return one_line(str(error).partition("\n")[0].partition(". ")[0], 200).rstrip(".") or type(error).__name__


def _read(found: Download) -> Page:
    kind = found.content_type.partition(";")[0]
    if "html" in kind:
        return _from_html(found)
    if not (kind.startswith("text/") or kind.endswith(("json", "xml"))):
        raise Refused(f"it is not text, but {kind or 'of no stated type'}")
    return Page("", found.text, addresses_in(found.text))


def _from_html(found: Download) -> Page:
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    soup = BeautifulSoup(found.text, "html.parser")
    title = soup.title.get_text() if soup.title else ""
    for unread in soup(["title", "script", "style", "svg", "img", "select", "template"]):
        unread.decompose()
    links = soup("a", href=True)
    for link in links:
        link["href"] = _absolute(str(link["href"]), found.url)
    # Escaping would alter the addresses in the text, which the model must be able to give back exactly.
    converter = MarkdownConverter(heading_style="ATX", escape_underscores=False, escape_asterisks=False)
    markdown = converter.convert_soup(soup).strip()
    return Page(title, markdown, addresses_in(markdown) | {str(link["href"]) for link in links if link["href"]})


def _absolute(href: str, base: str) -> str:
    """Empty for a link that leads to no page, which leaves just its words."""
    try:
        url = urldefrag(urljoin(base, href.strip().replace(" ", "%20"))).url
    except ValueError:
        return ""
    return url if is_address(url) else ""
