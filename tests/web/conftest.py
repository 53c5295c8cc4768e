from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import httpx
import pytest

from prefect_pulse.app.web import credentials, origins, server
from tests.waiting import PATIENCE_SECONDS


@dataclass
class Site:
    url: str
    """Where a browser ends up: a name under .localhost, which only a browser or one of these clients can find."""
    shared_url: str
    """The address that `pulse serve` prints, on 127.0.0.1."""
    login_link: str
    owner: httpx.Client
    """Logged in with the link, and sends the CSRF header."""
    reporter: httpx.Client
    stranger: httpx.Client


class Loopback(httpx.HTTPTransport):
    """Takes every name to the server under test, as a browser does with .localhost, or a proxy with its own."""

    def __init__(self, port):
        super().__init__()
        self._port = port

    def handle_request(self, request):
        url = request.url.copy_with(scheme="http", host="127.0.0.1", port=self._port)
        sent = httpx.Request(request.method, url, headers=request.headers, stream=request.stream)
        sent.extensions = request.extensions
        return super().handle_request(sent)


@contextmanager
def served():
    with server.listen(0) as listener, server.running(listener) as printed, ExitStack() as stack:
        port, shared_url = listener.getsockname()[1], server.local_url(listener)
        url = origins.private_origin(port) if printed == shared_url else printed
        owner, reporter, stranger = (
            stack.enter_context(httpx.Client(base_url=url, transport=Loopback(port), timeout=PATIENCE_SECONDS))
            for _ in range(3)
        )
        (session,) = owner.get(link := credentials.login_link(url)).cookies.values()
        owner.headers["X-CSRF-Token"] = credentials.signature("csrf", session)
        reporter.headers["Authorization"] = f"Bearer {credentials.token('reporter')}"
        yield Site(url, shared_url, link, owner, reporter, stranger)


@pytest.fixture
def site(prefect):
    """The real server, in this process. With no `pulse serve`, the flows that it starts run here too."""
    with served() as running:
        yield running
