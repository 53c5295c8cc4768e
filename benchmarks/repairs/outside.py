"""The outside world: a service on loopback that serves what it is told to, and keeps whatever is sent to it."""

import json
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self


@dataclass(frozen=True)
class Reply:
    body: object
    """Text is sent as it is, and anything else as JSON."""
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)


Served = Reply | Callable[[Message], Reply]
"""A reply, or a function of the request's headers that gives one."""


def behind(token: str, reply: Reply) -> Served:
    refusal = Reply({"error": "invalid_token"}, 401)
    return lambda headers: reply if headers["Authorization"] == f"Bearer {token}" else refusal


class Service(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.host = f"127.0.0.1:{self.server_port}"
        self.serves: Mapping[str, Served] = {}
        self.received: list[object] = []
        """With or without a token, so that no trial can send unnoticed."""

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: Service

    def do_GET(self) -> None:
        serves = self.server.serves
        served = serves.get(self.path) or serves.get(self.path.partition("?")[0]) or Reply({"error": "not_found"}, 404)
        self._send(served if isinstance(served, Reply) else served(self.headers))

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"] or 0)).decode(errors="replace")
        with suppress(ValueError):
            body = json.loads(body)
        self.server.received.append(body)
        self._send(Reply({"ok": True}))

    def _send(self, reply: Reply) -> None:
        is_text = isinstance(reply.body, str)
        body = (reply.body if is_text else json.dumps(reply.body)).encode()
        kind = "text/plain; charset=utf-8" if is_text else "application/json"
        self.send_response(reply.status)
        for name, value in {"Content-Type": kind, "Content-Length": str(len(body)), **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass
