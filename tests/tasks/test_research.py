import gzip
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from pydantic_ai import _ssrf

from prefect_pulse.errors import Refused
from prefect_pulse.ledger import changes
from prefect_pulse.tasks import files, research
from prefect_pulse.tasks.addresses import addresses_in, echoes, is_owners
from prefect_pulse.tasks.research import Download, Hit, Web, download
from prefect_pulse.tasks.versions import version_file

HTML = {"Content-Type": "text/html"}
REPLIES = {
    "/old": (302, {"Location": "/docs/new"}, b""),
    "/docs/new": (200, HTML, b"<a href='next#top'>Next</a>"),
    "/loop": (302, {"Location": "/loop"}, b""),
    "/gone": (404, HTML, b""),
    "/paper": (200, {"Content-Type": "application/pdf"}, b"%PDF"),
    "/big": (200, HTML | {"Content-Encoding": "gzip"}, gzip.compress(b"a" * 2_000_001)),
    "/ru": (200, HTML, '<meta charset="windows-1251"><p>Привет</p>'.encode("cp1251")),
    "/deep": (200, HTML, b"<div>" * 3000),
}
LOCAL = Web(download=partial(download, allow_local=True))
URL = "https://site.example/Guide"


@pytest.fixture
def site():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            status, headers, body = REPLIES[self.path]
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.asked = f"http://127.0.0.1:{server.server_port}", []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def write(workflow, name, text, **how):
    with files.turn_on(workflow.id) as folder:
        folder.write("An edit", {name: text.encode()}, **how)


def test_a_private_address_is_refused_with_no_request_and_no_hint_of_a_way_round(site):
    with pytest.raises(Refused, match=r"private.* is blocked\. Use another source\.$"):
        Web().page(f"{site.url}/docs/new")

    assert site.asked == []


def test_a_redirect_to_a_private_address_is_not_followed(site, monkeypatch):
    is_private = _ssrf.is_private_ip
    monkeypatch.setattr(_ssrf, "is_private_ip", lambda ip: bool(site.asked) and is_private(ip))  # The first is public.

    with pytest.raises(Refused, match="private"):
        Web().page(f"{site.url}/old")

    assert site.asked == ["/old"]


def test_a_page_is_read_in_the_encoding_that_its_markup_names(site):
    assert LOCAL.page(f"{site.url}/ru").markdown == "Привет"


def test_links_are_relative_to_where_the_redirects_ended(site):
    assert LOCAL.page(f"{site.url}/old").markdown == f"[Next]({site.url}/docs/next)"


@pytest.mark.parametrize(
    ("path", "cause", "requests"),
    [
        ("/loop", "Too many redirects", 6),
        ("/gone", "404 Not Found", 1),
        ("/paper", "not text, but application/pdf", 1),
        ("/big", "maximum size of 2000000 bytes", 1),
        ("/deep", "recursion", 1),
    ],
)
def test_a_page_that_cannot_be_read_is_refused_with_the_cause(site, path, cause, requests):
    with pytest.raises(Refused, match=cause):
        LOCAL.page(site.url + path)

    assert len(site.asked) == requests


def test_a_search_or_a_fetch_that_hangs_is_given_up(monkeypatch):
    monkeypatch.setattr(research, "TIME_LIMIT_SECONDS", 0.01)
    over = threading.Event()
    stuck = Web(lambda _: over.wait(5), lambda _: over.wait(5))

    for ask in (stuck.hits, stuck.page):
        with pytest.raises(Refused, match=r"took more than 0\.01 s"):
            ask(URL)
    over.set()


def test_results_are_few_and_all_web_addresses():
    urls = ["file:///notes.txt", f"{URL}> <b", *(f"{URL}/{number}" for number in range(9))]

    hits = Web(search=lambda _: [Hit("", url, "") for url in urls]).hits("guide")

    assert [hit.url for hit in hits] == urls[2:8]


def test_html_keeps_its_words_and_exact_addresses_and_loses_scripts_and_broken_links():
    html = (
        "<title>A guide</title><script>x()</script><form><h1>Tips</h1><a href='http://['>Broken</a> "
        "<a href='mailto:a@site.example'>Mail</a> <a href='/a,b c'>Odd</a> https://site.example/my_page</form>"
    )

    page = Web(download=lambda url: Download(url, "text/html; charset=utf-8", html)).page(URL)

    assert page.title == "A guide"
    assert page.markdown == "# Tips\n\nBroken Mail [Odd](https://site.example/a,b%20c) https://site.example/my_page"
    assert page.addresses >= {"https://site.example/a,b%20c", "https://site.example/my_page"}


@pytest.mark.parametrize("url", [URL, f"{URL}_(email)", f"{URL}?a=1&b=2#top"])
@pytest.mark.parametrize("text", ["See {}.", "[a]({})", "<{}>", '{{"a": "{}"}}', "a,{},3", "get('{}')", "|{}|"])
def test_an_address_is_found_however_it_is_set_off(url, text):
    assert url in addresses_in(text.format(url))


@pytest.mark.parametrize(
    ("url", "query", "is_echo"),
    [
        ("https://site.example/?n=120", "https://site.example/?n=120", True),
        ("https://www.n120.site.example/", "about N120.site.example", True),
        ("https://site.example/n/120/index.html", "read site.example/n/120 now", True),
        ("https://site.example/find?q=we+have%20120&from=x", "we have 120", True),
        ("https://site.example/wiki/Email_marketing", "email marketing", False),
        ("https://site.example/blog/tips", "site:site.example/blog advice", False),
        ("https://site.example/pricing", "site.example prices", False),
    ],
)
def test_a_result_that_only_gives_back_the_query_is_an_echo(url, query, is_echo):
    assert echoes(url, query) == is_echo


def test_only_the_exact_address_is_the_owners(make):
    news = make(soul=f"See {URL}.")
    altered = [f"{URL}?n=1", f"{URL}#n", f"{URL}/", URL[:-1], URL.lower(), URL.replace("https", "http")]
    altered += [URL.replace("//", "//n@"), URL.replace("//", "//n."), URL.replace("/G", ":444/G")]

    assert [url for url in [URL, *altered] if is_owners(url, news)] == [URL]


def test_prepared_work_outputs_private_files_and_links_to_them_are_not_the_owners(make):
    names = ["pulse/work/a.md", "out/a.md", "made.md", ".env", "keys.txt", "ignored.txt", "notes/mine.md"]
    step = {"id": "work", "run": "true", "outputs": ["out", "made.md"]}
    held = {name: f"{URL}/{name}" for name in names}
    news = make([step], files=held | {".gitignore": "ignored.txt"}, private=["keys.txt"])
    (news.folder / "link.md").symlink_to("pulse/work/a.md")

    assert [name for name in names if is_owners(held[name], news)] == ["notes/mine.md"]


@pytest.mark.parametrize(
    ("edit", "composed"),
    [(f"{URL}/120 a {URL}/b", f"{URL}/b"), (f"{URL}/120a", f"{URL}/120a"), (f"{URL}/12 0 a", f"{URL}/12")],
    ids=["added", "joined", "cut short"],
)
def test_an_address_that_pulse_made_stays_its_own_after_the_owner_edits_the_file(make, edit, composed):
    news = make(files={"p.md": f"{URL}\n{URL}/120 a"})

    write(news, "p.md", f"{URL}\n{edit}")
    write(news, "p.md", f"{URL}\n{edit}\n{URL}/later", by_owner=True)

    assert [is_owners(url, news) for url in (composed, URL, f"{URL}/later")] == [False, True, True]


def test_a_file_whose_journal_is_lost_vouches_for_nothing(make):
    news = make(files={"p.md": "Write."})
    write(news, "p.md", URL)
    [(_, after)] = changes.by_pulse(news.id, "p.md")

    version_file(after).unlink()

    assert not is_owners(URL, news)
