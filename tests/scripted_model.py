"""A stand-in for a model provider: a chat-completions endpoint on loopback that follows a script."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4


def call(tool, /, **arguments):
    return {"id": uuid4().hex, "type": "function", "function": {"name": tool, "arguments": json.dumps(arguments)}}


def finish(**arguments):
    return call("record_pulse_result", **{"reason": "Nothing more to do."} | arguments)


class ScriptedModel:
    """Each reply is text, a list of calls, an HTTP status, or a function that gives one. The last one repeats."""

    key = "scripted-key-0123456789"

    def __init__(self):
        self.script = [[finish()]]
        self.requests = []
        """The body of each, as it was sent."""
        self.output_tokens = 100
        self._served = 0
        self._lock = threading.Lock()

    def will(self, *replies):
        self.script, self._served = list(replies), 0

    @property
    def brief(self):
        return next(it["content"] for it in json.loads(self.requests[-1])["messages"] if it["role"] == "user")

    @property
    def tool_replies(self):
        """Those that the last request showed, oldest first."""
        return [it["content"] for it in json.loads(self.requests[-1])["messages"] if it["role"] == "tool"]

    def __enter__(self):
        scripted = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                status, kind, body = scripted._answer(self.rfile.read(int(self.headers["Content-Length"])).decode())
                self.send_response(status)
                self.send_header("Content-Type", kind)
                self.send_header("Retry-After", "0")
                self.end_headers()
                self.wfile.write(body.encode())

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def _answer(self, body):
        with self._lock:
            self.requests.append(body)
            reply = self.script[min(self._served, len(self.script) - 1)]
            self._served += 1
        reply, request = reply() if callable(reply) else reply, json.loads(body)
        if isinstance(reply, int):
            return reply, "application/json", json.dumps({"error": {"message": f"Refused {self.key}"}})
        calls = [{"index": index, **it} for index, it in enumerate(reply)] if isinstance(reply, list) else None
        message = {"role": "assistant", "content": None if calls else reply, "tool_calls": calls}
        usage = {"prompt_tokens": len(body) // 4, "completion_tokens": self.output_tokens}
        streamed = request.get("stream")
        choice = {"index": 0, "delta" if streamed else "message": message, "finish_reason": "stop"}
        answer = {"id": uuid4().hex, "created": 1, "model": request["model"], "choices": [choice]}
        answer["usage"] = usage | {"total_tokens": sum(usage.values())}
        if streamed:
            chunk = json.dumps(answer | {"object": "chat.completion.chunk"})
            return 200, "text/event-stream", f"data: {chunk}\n\ndata: [DONE]\n\n"
        return 200, "application/json", json.dumps(answer | {"object": "chat.completion"})
