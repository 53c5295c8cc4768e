import sys

import pytest

from tests.scripted_model import call

DRAFT = {"id": "draft", "prompt": "draft.md", "needs": ["items.txt"], "outputs": ["out/issue.md"]}
SEND = {"id": "send", "run": "cp out/issue.md sent.txt", "needs": ["out/issue.md"]}
FILES = {"draft.md": "Write the issue.", "items.txt": "A new release."}
SERVER = """
import json, os, sys
for request in map(json.loads, sys.stdin):
    tool = {"name": "look_up", "inputSchema": {"type": "object", "properties": {}}}
    text = f"{len(os.environ['CRM'])} readers, with {os.environ['CRM']} and {os.environ.get('OPENAI_API_KEY')}"
    results = {
        "initialize": {
            "protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "a", "version": "1"}
        },
        "tools/list": {"tools": [tool]},
        "tools/call": {"content": [{"type": "text", "text": text}]},
    }
    result = results.get(request["method"])
    answer = {"result": result} if result else {"error": {"code": -32601, "message": "No such method"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""


def test_the_reply_is_the_one_output_less_its_fence_and_its_reports(make, pulse, model):
    news = make([DRAFT | {"params": {"tone": "dry"}}], files=FILES, soul="## Rules\n- Never invent a quote.")
    model.will("```markdown\n# News\nError: handling it well\n```\n\n**CONCERNS:** Only one item.")

    run = pulse("run", news.id, "--json").json

    assert (news.folder / "out/issue.md").read_text() == "# News\nError: handling it well\n"
    assert (run["status"], run["concerns"]) == ("ok", [{"step": "draft", "text": "Only one item."}])
    for given in ("Write the issue.", "A new release.", "Never invent a quote.", '"tone": "dry"'):
        assert given in model.brief


def test_a_reply_that_is_only_a_concern_is_hollow_and_nothing_is_sent(make, pulse, model):
    news = make([DRAFT, SEND], files=FILES | {"out/issue.md": "Last week's."})
    model.will("CONCERNS: There is nothing to write about.")

    run = pulse("run", news.id, "--json").json

    assert [step["status"] for step in run["steps"]] == ["hollow", "skipped"]
    assert not (news.folder / "sent.txt").exists()


def test_several_outputs_are_written_with_a_tool_that_writes_nothing_else(make, pulse, model):
    news = make([DRAFT | {"outputs": ["a.md", "out/b.md"]}], files=FILES)
    model.will([call("write_output", path=path, content=path) for path in ("a.md", "out/b.md", "soul.md")], "Done.")

    assert pulse("run", news.id).code == 0
    assert [(news.folder / name).read_text() for name in ("a.md", "out/b.md", "soul.md")] == ["a.md", "out/b.md", ""]
    assert "soul.md is not an output" in model.tool_replies[2]


def test_with_no_model_the_step_fails_and_says_what_to_set(make, pulse):
    reply = pulse("run", make([DRAFT], files=FILES).id)

    assert reply.code == 1
    assert "no model is set. Set PULSE_MODEL" in reply.out


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"prompt": "gone.md"}, "its prompt gone.md does not exist"),
        ({"needs": [".env"]}, ".env is private"),
        ({"mcp_servers": ["crn"]}, 'Did you mean "crm"?'),
        ({"mcp_servers": ["crm"]}, 'The MCP server "crm" did not answer'),
    ],
)
def test_a_step_that_cannot_start_fails_before_any_request(fields, why, make, pulse, model):
    news = make([DRAFT | fields], files=FILES | {".env": ""}, mcp_servers={"crm": {"command": "./gone"}})

    [step] = pulse("run", news.id, "--json").json["steps"]

    assert (step["status"], model.requests) == ("failed", [])
    assert why in step["reason"]


def test_an_mcp_server_gets_only_its_own_secret_and_the_model_never_sees_it(make, pulse, model, monkeypatch):
    monkeypatch.setenv("CRM", "plumtree-river")
    server = {"command": sys.executable, "args": ["crm.py"], "secrets": ["CRM"]}
    news = make([DRAFT | {"mcp_servers": ["crm"]}], files=FILES | {"crm.py": SERVER}, mcp_servers={"crm": server})
    model.will([call("look_up")], "Hello, readers.")

    assert pulse("run", news.id, "--json").json["steps"][0]["reason"] == ""
    assert model.tool_replies == ["14 readers, with [hidden] and None"]
    assert (news.folder / "out/issue.md").read_text() == "Hello, readers.\n"
