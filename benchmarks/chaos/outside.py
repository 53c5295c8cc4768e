"""The outside world, on loopback: a model, a notifier, and the service that letters are sent to."""

import json
import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Literal
from uuid import uuid4

Misbehaviour = Literal["stalls", "drops the connection", "answers garbage"]

MODEL, NOTIFIER, POST_OFFICE = "model", "notifier", "send"
STALL_SECONDS = 3
SLOW_SECONDS = 0.3
"""Between taking a message and confirming it. That is the worst time for a fault, so it is made easy to hit."""


class Outside:
    def __init__(self, think: Callable[[list[dict[str, Any]]], list[dict[str, Any]]]) -> None:
        self.sent: Counter[str] = Counter()
        self.notices: list[tuple[str, str]] = []
        self.on_notice: Callable[[], None] = lambda: None
        self.requests: Counter[str] = Counter()
        self.mischief: defaultdict[str, deque[Misbehaviour | None]] = defaultdict(deque)
        """What each party does with its next requests."""
        self._think, outside = think, self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                with suppress(ConnectionError, json.JSONDecodeError):  # The caller was killed.
                    body = self.rfile.read(int(self.headers["Content-Length"]))
                    self.wfile.write(outside._respond(self.path.split("/")[1], body))

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.host = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()

    def _respond(self, party: str, body: bytes) -> bytes:
        """A party that misbehaves has taken the message all the same."""
        self.requests[party] += 1
        reply = {MODEL: self._complete, NOTIFIER: self._take_notice, POST_OFFICE: self._take_letter}[party](body)
        match self.mischief[party].popleft() if self.mischief[party] else None:
            case "stalls":
                time.sleep(STALL_SECONDS)
                return b""
            case "drops the connection":
                return b""
            case "answers garbage":
                return _ok(b'{"choices": [{"mess\xff\x00') if party == MODEL else b"\x00\xff nonsense\r\n\r\n"
        time.sleep(SLOW_SECONDS * (party != MODEL))
        return _ok(reply)

    def _complete(self, body: bytes) -> bytes:
        message = {"role": "assistant", "content": None, "tool_calls": self._think(json.loads(body)["messages"])}
        answer = {"id": uuid4().hex, "object": "chat.completion", "created": 1, "model": "scripted"}
        usage = {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100}
        choice = {"index": 0, "message": message, "finish_reason": "tool_calls"}
        return json.dumps(answer | {"choices": [choice], "usage": usage}).encode()

    def _take_notice(self, body: bytes) -> bytes:
        message = json.loads(body)
        self.on_notice()
        self.notices.append((message["title"], message["message"]))
        return b"{}"

    def _take_letter(self, body: bytes) -> bytes:
        self.sent[body.decode().strip()] += 1
        return b"{}"


def _ok(body: bytes) -> bytes:
    return b"HTTP/1.0 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)
