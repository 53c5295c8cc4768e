"""The SDK's own client, over stdio, against a real `pulse mcp` process."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from prefect_pulse import clock
from prefect_pulse.ledger import leases, news, passes, reviews
from prefect_pulse.policy.modules import GOAL_WORK
from prefect_pulse.tasks.model.guard import MAX_REFUSAL, MAX_REPLY, Guard
from tests.scripted_model import call, finish
from tests.waiting import eventually

SIGNUPS = {"id": "signups", "role": "primary"}
SEND = {"id": "send", "run": "echo hello >> sent.txt", "effects": "outward"}
SECRET = "correct-horse-battery"


class Assistant:
    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def tools(self):
        return self.portal.call(self.client.list_tools).tools

    def does(self, tool, /, **arguments):
        return self._call(tool, arguments, is_error=False)

    def is_refused(self, tool, /, **arguments):
        return self._call(tool, arguments, is_error=True)

    def _call(self, tool, arguments, is_error):
        result = self.portal.call(self.client.call_tool, tool, arguments)
        [content] = result.content
        assert result.is_error == is_error, content.text
        return content.text


@contextmanager
def assistant_of(workflow, *options):
    program, words = Path(sys.executable).with_name("pulse"), ["mcp", str(workflow.folder), *options]
    client = Client(
        StdioServerParameters(command=str(program), args=words, env=dict(os.environ)), read_timeout_seconds=90
    )
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(client):
        yield Assistant(portal, client)


def goal_work(workflow):
    return next(review for review in reviews.of_pass(passes.last(workflow.id).id) if review.module == GOAL_WORK)


def review_lease(workflow):
    return leases.live(leases.review_lease(workflow.id))


def test_an_assistant_prepares_work_is_refused_an_outward_step_and_gets_the_summary(make, cli, prefect, model):
    letter = make([SEND], metrics=[SIGNUPS])
    item = {"title": "Welcome emails", "metric": "signups", "check_at": str(clock.now().date() + timedelta(14))}

    with assistant_of(letter) as assistant:
        assert "Call start_pulse_pass first" in assistant.is_refused("list_files")
        assert "goal_work: Input should be" in assistant.is_refused("start_pulse_pass", goal_work="perhaps")
        with leases.held(leases.review_lease(letter.id)):
            assert "Another pass" in assistant.is_refused("start_pulse_pass")

        opening = assistant.does("start_pulse_pass")
        assert opening.startswith("You are Pulse.")
        assert "signups" in opening
        assert assistant.does("start_pulse_pass") == opening
        assert review_lease(letter)
        assistant.does("write_work", path="pulse/work/a.md", content="A draft.")
        assistant.does("record_pulse_goal_work", status="done", links=["pulse/work/a.md"], **item)
        assert "The owner is asked in d1" in assistant.does("execute_step", step="send", why="It is ready.")
        assert "content: Field required" in assistant.is_refused("write_work", path="pulse/work/b.md")
        assert "no such tool" in assistant.is_refused("answer", decision="d1", option="approve")
        assistant.is_refused("write_work", path="workflow.json", content="{}")
        summary = assistant.does("record_pulse_result", reason="Wrote drafts.")

        assert "Welcome emails" in summary
        assert "pulse answer d1 approve" in summary
        status, review = cli("status", letter.id, "--json").json, goal_work(letter)
        assert [work["title"] for work in status["did_for_you"]] == ["Welcome emails"]
        assert [need["id"] for need in status["needs_you"]] == ["d1"]
        assert (review.status, review.requests, review.reporting_calls, review.refused_calls) == ("completed", 0, 2, 3)
        assert prefect.read_flow_run(passes.last(letter.id).flow_run_id).state.is_completed()
        assert not review_lease(letter)
        assert news.unread(letter.id, by_model=True) == []

        assert "Nothing needed your thought" in assistant.does("start_pulse_pass")
        assert "Welcome emails" in assistant.does("start_pulse_pass", goal_work=True)
        assert goal_work(letter).status == "running"

    assert (letter.folder / "pulse/work/a.md").read_text() == "A draft."
    assert not (letter.folder / "sent.txt").exists()
    assert model.requests == []


@pytest.mark.slow
def test_secrets_are_hidden_and_a_client_that_hangs_up_leaves_the_pass_incomplete(make, prefect, monkeypatch):
    monkeypatch.setenv("MAILER", SECRET)
    step = {"id": "show", "run": 'echo "using $MAILER"', "effects": "none", "secrets": ["MAILER"]}
    letter = make([step], files={"notes.md": f"Log in with {SECRET}", f"{SECRET}.txt": ""})

    with assistant_of(letter) as assistant:
        replies = [
            assistant.does("start_pulse_pass"),
            assistant.does("list_files"),
            assistant.does("execute_step", step="show"),
            assistant.is_refused("read_file", path=f"{SECRET}.md"),
        ]
        assert all("[hidden]" in reply for reply in replies)
        assert SECRET not in "".join([*replies, assistant.does("read_file", path="notes.md")])

    assert (goal_work(letter).status, goal_work(letter).reason) == (
        "incomplete",
        "The assistant left before the pass ended.",
    )
    assert not review_lease(letter)
    assert news.unread(letter.id, by_model=True)


@pytest.mark.slow
def test_a_pass_left_idle_ends_as_incomplete_and_frees_its_lease(make, prefect):
    letter = make()

    with assistant_of(letter, "--idle-minutes", "0.0001") as assistant:
        assistant.does("start_pulse_pass")
        eventually(lambda: not review_lease(letter))

        assert (passes.last(letter.id).status, goal_work(letter).status) == ("partial", "incomplete")
        assert "left idle" in assistant.is_refused("record_pulse_result", reason="Too late.")


def test_an_assistant_is_offered_the_tools_of_a_model_as_the_model_sees_them(make, home):
    from pydantic_ai import Tool

    from prefect_pulse.flows.architecture import tools as architecture
    from prefect_pulse.flows.goal_work.tools import tools_for
    from prefect_pulse.flows.plan_drift import tools as drift
    from prefect_pulse.flows.technical import tools as technical
    from prefect_pulse.flows.tools.calls import bound

    letter = make()
    with assistant_of(letter) as assistant:
        start, *others = assistant.tools()

    assert (start.name, list(start.input_schema["properties"])) == ("start_pulse_pass", ["goal_work"])
    every = [*tools_for(letter), *drift.TOOLS, *architecture.TOOLS, *technical.TOOLS]
    expected = [Tool(bound(tool, None), takes_ctx=False).tool_def for tool in dict.fromkeys(every)]
    assert [(it.name, it.description, it.input_schema) for it in others] == [
        (it.name, it.description, it.parameters_json_schema) for it in expected
    ]
    assert not (home / "prefect/server.log").exists()


def test_a_model_is_refused_and_counted_as_an_assistant_is(make, pulse, model):
    letter = make()
    model.will([call("write_work", path="pulse/work/b.md"), finish()], [finish()])

    pulse("now", letter.id)

    assert "content: Field required" in model.tool_replies[0]
    assert "Another call in this reply was refused" in model.tool_replies[1]
    assert (goal_work(letter).status, goal_work(letter).refused_calls) == ("completed", 2)


def test_a_reply_is_redacted_before_it_is_cut_and_is_always_utf_8():
    guard = Guard(lambda text: text.replace(SECRET, "[hidden]"))

    assert guard.reply("tool", "x" * (MAX_REPLY - 10) + SECRET * 2).endswith("[hidden][…")
    assert len(guard.refusal("tool", ValueError("x" * MAX_REPLY))) == MAX_REFUSAL
    assert guard.reply("tool", "caf\udce9.txt") == "caf?.txt"


def test_an_idle_time_of_nothing_is_refused(make, cli):
    reply = cli("mcp", make().id, "--idle-minutes", "0")

    assert (reply.code, reply.out, reply.err) == (2, "", "--idle-minutes must be more than 0.\n")


@pytest.mark.slow
def test_the_handshake_needs_no_prefect_and_a_pass_no_model_library(make, prefect, spawn, tmp_path):
    imports, variables = tmp_path / "imports.txt", os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}

    def imported():
        return {line.rpartition("|")[2].strip() for line in imports.read_text().splitlines()}

    with imports.open("w") as log:
        server = spawn("mcp", make().id, stdin=subprocess.PIPE, stderr=log, env=variables)

    def send(**message):
        print(json.dumps({"jsonrpc": "2.0"} | message), file=server.stdin, flush=True)
        lines = map(json.loads, server.stdout)
        return next(line["result"] for line in lines if "id" in line) if "id" in message else None

    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    assert send(id=1, method="initialize", params=hello)["serverInfo"]["name"] == "pulse"
    assert {"mcp", "prefect"} & imported() == {"mcp"}
    send(method="notifications/initialized")
    assert not send(id=2, method="tools/call", params={"name": "start_pulse_pass"})["isError"]
    assert {"prefect", "pydantic_ai"} & imported() == {"prefect"}
    assert server.communicate()[0] == ""
    assert server.returncode == 0


@pytest.mark.slow
@pytest.mark.parametrize("mid_step", [False, True])
def test_a_terminated_server_leaves_its_pass_incomplete(make, prefect, tmp_path, mid_step):
    mark = tmp_path / "begun"
    letter = make([{"id": "long", "run": f"touch '{mark}'; sleep 600", "effects": "none"}])

    with assistant_of(letter) as assistant:
        assistant.does("start_pulse_pass")
        if mid_step:
            assistant.portal.start_task_soon(assistant.client.call_tool, "execute_step", {"step": "long"})
            eventually(mark.exists)
        os.kill(review_lease(letter).pid, signal.SIGTERM)
        eventually(lambda: not review_lease(letter))

    assert goal_work(letter).status == "incomplete"
    assert passes.last(letter.id).status != "running"


@pytest.mark.slow
def test_a_pass_cancelled_in_prefect_does_no_more(make, prefect):
    from prefect.states import Cancelling

    letter = make()
    with assistant_of(letter) as assistant:
        assistant.does("start_pulse_pass")
        prefect.set_flow_run_state(passes.last(letter.id).flow_run_id, Cancelling(), force=True)

        assert "It was cancelled." in assistant.is_refused("write_work", path="pulse/work/a.md", content="A draft.")

    assert not (letter.folder / "pulse/work/a.md").exists()
