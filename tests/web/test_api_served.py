"""The page as `pulse serve` serves it, and its session in a real browser."""

import os
import pty
import re
import shutil
import signal
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4

import httpx
import pytest

from prefect_pulse.app.web import credentials
from prefect_pulse.ledger import decisions, passes, serving
from prefect_pulse.policy.actions import RunSteps
from tests.waiting import PATIENCE_SECONDS, eventually
from tests.web.api_ledger import SEND, ask

pytestmark = pytest.mark.slow


def until_serving(lines):
    said = ""
    while "Serving" not in said:
        said += (line := lines.readline())
        assert line, said
    return said


@pytest.fixture
def serve(spawn, prefect):
    started = []

    def start(*arguments, **options):
        started.append(spawn("serve", *arguments, start_new_session=True, **options))
        return started[-1]

    yield start
    for service in started:
        with suppress(ProcessLookupError):
            os.killpg(service.pid, signal.SIGKILL)


def test_the_link_that_a_terminal_is_shown_logs_in_and_the_runners_do_what_the_api_starts(serve, make, cli, prefect):
    news = make([SEND], files={"issue.md": "Hello.\n"}, id=f"news-{uuid4().hex[:8]}")
    ask(news, RunSteps(steps=["send"], purpose="extra"))
    screen, terminal = pty.openpty()
    service = serve("--port", 0, stdin=terminal, stdout=terminal)
    os.close(terminal)
    with os.fdopen(screen) as lines, httpx.Client(timeout=PATIENCE_SECONDS) as client:
        link, url = re.search(r"(http://127.0.0.1:\d+)/login\S+", until_serving(lines)).group(0, 1)
        client.get(link)
        assert client.get(f"{url}/api/workflows/{news.id}/status").json()["serving"] is True

        client.headers["Authorization"] = f"Bearer {cli('token', 'owner').out.strip()}"
        assert client.post(f"{url}/api/decisions/d1/answer", json={"option": "approve"}).status_code == 202
        eventually(lambda: decisions.get("d1").state == "applied")
        eventually(lambda: client.post(f"{url}/api/workflows/{news.id}/passes").status_code == 202)
        eventually(lambda: (last := passes.last(news.id)) and last.scheduled_for is None)
        service.send_signal(signal.SIGINT)

        assert (service.wait(), serving.page_url()) == (0, None)
    assert (news.folder / "sent").read_text() == "Hello.\n"
    assert passes.last(news.id).status in ("completed", "partial")
    assert prefect.read_flow_run(passes.last(news.id).flow_run_id).deployment_id


def test_a_services_journal_holds_no_credential_and_sigterm_stops_the_page(serve, cli):
    service = serve("--port", 0)
    said = until_serving(service.stdout)
    link = cli("login").out.strip()

    assert httpx.get(link).status_code == 303
    service.terminate()
    said += service.communicate()[0]

    assert f"The page is at {link.partition('/login')[0]}. For a link that logs you in, run: pulse login" in said
    assert [it for it in (link.rpartition(".")[2], credentials.token("owner"), "Traceback") if it in said] == []
    assert (service.returncode, said.splitlines()[-1]) == (0, "Stopped.")


class Neighbour(BaseHTTPRequestHandler):
    """Another service on this machine, which notes the cookies that it is sent, and links to a card."""

    def do_GET(self):
        self.server.cookies.append(self.headers["Cookie"])
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(f'<a href="{self.server.link}">Needs you</a>'.encode())

    def log_message(self, *_):
        pass


def test_in_chromium_another_port_gets_no_cookie_and_a_notices_link_still_opens_the_page(site):
    from playwright.sync_api import sync_playwright

    with ThreadingHTTPServer(("127.0.0.1", 0), Neighbour) as neighbour, sync_playwright() as playwright:
        neighbour.cookies, neighbour.link = [], f"{site.shared_url}/api#Answer"
        threading.Thread(target=neighbour.serve_forever, args=(0.01,), daemon=True).start()
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(site.shared_url)
        assert "pulse login" in page.inner_text("main")
        assert site.url not in page.content()

        page.goto(credentials.login_link(site.shared_url))
        page.wait_for_url(f"{site.url}/")
        page.goto(f"http://127.0.0.1:{neighbour.server_port}")
        page.click("a")
        page.wait_for_url(f"{site.url}/api#Answer")
        neighbour.shutdown()

        assert page.inner_text("h1") == "Pulse API"
        assert set(neighbour.cookies) == {None}
