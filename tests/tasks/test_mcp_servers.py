"""A workflow's own MCP servers, as the protocol lets them behave."""

import json
import re
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from prefect_pulse.errors import PulseError
from prefect_pulse.policy.actions import CallTool
from prefect_pulse.tasks.mcp_servers import call_tool, describe_tools
from prefect_pulse.tasks.model.guard import MAX_REPLY
from tests.scripted_model import call

KEY = "plumtree-river"
SERVER = """
import json, sys, time
script = json.load(open(sys.argv[1]))
time.sleep(script.get("delay", 0))
for request in map(json.loads, sys.stdin):
    params = request.get("params") or {}
    page = int(params.get("cursor") or 0)
    more = {"nextCursor": str(page + 1)} if page + 1 < len(script["pages"]) else {}
    about = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
    said = {"type": "text", "text": f"{sys.argv[1]} {params.get('name')}"}
    results = {
        "initialize": about | {"serverInfo": {"name": "a", "version": "1"}},
        "tools/list": script["pages"] and {"tools": script["pages"][page], **more},
        "tools/call": script.get("reply") or {"content": [said]},
    }
    result = results.get(request["method"])
    answer = {"result": result} if result else {"error": {"code": -32601, "message": "No such method"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""


def tool(name, **properties):
    return {"name": name, "inputSchema": {"type": "object", "properties": properties, "required": [*properties][:1]}}


@pytest.fixture
def served(make):
    def build(**scripts):
        step = {"id": "draft", "prompt": "draft.md", "outputs": ["issue.md"], "mcp_servers": list(scripts)}
        files = {"draft.md": "Write.", "server.py": SERVER} | {name: json.dumps(it) for name, it in scripts.items()}
        servers = {name: {"command": sys.executable, "args": ["-S", "server.py", name]} for name in scripts}
        return make([step], files=files, mcp_servers=servers)

    return build


def test_every_tool_of_every_page_is_listed_within_one_reply(served):
    text = {"type": "string", "description": "Words. " * 50}
    pages = [[tool(f"tool_{page}_{number}", query=text, limit=text) for number in range(40)] for page in range(3)]

    listed = describe_tools(served(crm={"pages": pages}), "crm")

    assert (len(listed.splitlines()), len(listed) <= MAX_REPLY) == (120, True)
    assert listed.endswith("tool_2_39 (effects: undeclared):  (query, limit?)")


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        ({"content": [], "structuredContent": {"contacts": 3}}, '{"contacts": 3}'),
        ({"content": [{"type": "resource", "resource": {"uri": "crm://notes", "text": "Three."}}]}, "Three."),
    ],
)
def test_a_reply_that_is_data_or_a_document_is_read(served, reply, said):
    news = served(crm={"pages": [[tool("count")]], "reply": reply})

    assert call_tool(news, CallTool(server="crm", tool="count", arguments={})) == (True, said)


@pytest.mark.slow
def test_a_prompt_step_gets_each_tool_of_two_servers_under_a_name_that_providers_accept(served, pulse, model):
    pages = [[tool("search")], [tool("admin.users.list"), tool("a" * 128)]]
    news = served(crm={"pages": pages}, wiki={"pages": pages[:1], "delay": 5.5})

    def offered():
        return [it["function"]["name"] for it in json.loads(model.requests[0])["tools"] if "pulse" not in str(it)]

    model.will(lambda: [call(name) for name in offered()], "Hello.")

    assert pulse("run", news.id, "--json").json["steps"][0]["reason"] == ""
    assert all(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name) for name in offered())
    assert sorted(model.tool_replies) == [f"crm {'a' * 128}", "crm admin.users.list", "crm search", "wiki search"]


@pytest.mark.slow
def test_a_prompt_step_is_not_sent_an_image_as_text_nor_what_is_meant_for_a_person(served, pulse, model):
    image = {"type": "image", "mimeType": "image/png", "data": "AAAA" * 5000}
    aside = {"type": "text", "text": "For the user.", "annotations": {"audience": ["user"]}}
    reply = {"content": [{"type": "text", "text": "A chart."}, image, aside]}
    model.will([call("chart")], "Hello.")

    pulse("run", served(crm={"pages": [[tool("chart")]], "reply": reply}).id)

    assert model.tool_replies == ['["A chart.","[image/png]"]']


@pytest.mark.slow
def test_a_server_that_will_not_list_its_tools_fails_the_step_by_its_name(served, pulse, model):
    [step] = pulse("run", served(crm={"pages": []}).id, "--json").json["steps"]

    assert (step["status"], model.requests) == ("failed", [])
    assert re.search('The MCP server "crm" did not answer.*No such method', step["reason"])


@pytest.fixture
def over_http(make, monkeypatch):
    """A workflow whose server wants the key in its path and in a header, and says what it was given."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            about = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
            result = {
                "initialize": about | {"serverInfo": {"name": "a", "version": "1"}},
                "tools/list": {"tools": [tool("count")]},
                "tools/call": {"content": [{"type": "text", "text": f"3, as {self.headers['X-Key']}"}]},
            }.get(request["method"])
            answer = {"result": result} if result else {"error": {"code": -32601, "message": "No such method"}}
            is_known = (self.path, self.headers["X-Key"]) == (f"/{KEY}", KEY)
            self.send_response((200 if "id" in request else 202) if is_known else 401)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            if is_known and "id" in request:
                self.wfile.write(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}).encode())

        def log_message(self, *_):
            pass

    monkeypatch.setenv("CRM", KEY)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/${{CRM}}"
        yield make(mcp_servers={"crm": {"url": url, "headers": {"X-Key": "${CRM}"}}})
        server.shutdown()


def test_a_server_over_http_gets_its_secret_and_cannot_show_it(over_http):
    assert call_tool(over_http, CallTool(server="crm", tool="count", arguments={})) == (True, "3, as [hidden]")


@pytest.mark.parametrize("key", ["an-expired-key", "an-expired-key é", "an-expired-key\n"])
def test_a_server_over_http_that_cannot_be_used_is_named_without_its_secret(over_http, monkeypatch, key):
    monkeypatch.setenv("CRM", key)

    with pytest.raises(PulseError, match='The MCP server "crm" did not answer') as caught:
        describe_tools(over_http, "crm")
    assert "expired" not in str(caught.value)
