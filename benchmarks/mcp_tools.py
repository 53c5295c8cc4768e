"""A manual pass over MCP that uses each module's tools, at each age, against a call of a tool that does nothing.

The tools that wait for another machine or server are left out: search_web, fetch_page, fetch_host and use_mcp.

uv run python -m benchmarks.mcp_tools
"""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from functools import partial
from pathlib import Path
from statistics import median
from uuid import uuid4

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from benchmarks import shop
from benchmarks.ages import every_age, heading, row
from benchmarks.timing import BIN, clean_home, options, seconds, shared_server
from prefect_pulse.ledger import feedback
from prefect_pulse.workflow.folder import Workflow

ROUNDS = 3
BARE_SERVER = """
from mcp.server.mcpserver import MCPServer
server = MCPServer("bare")
server.add_tool(lambda: "ok", name="nothing", structured_output=False)
server.run()
"""

Caller = Callable[[str, dict[str, object]], None]
Call = tuple[str, dict[str, object]]
"""A tool's name, which may go on after a comma, and its arguments."""


def main() -> None:
    with clean_home() as folder, shared_server(), ExitStack() as servers:
        bare, ages = servers.enter_context(client_of(BIN / "python", "-c", BARE_SERVER)), every_age(folder)
        callers, bare_times, times = {}, [], defaultdict(lambda: defaultdict(list))
        for age in ages:
            with age.current() as workflow:
                callers[age.name] = servers.enter_context(client_of(BIN / "pulse", "mcp", workflow.id))
        for age in ages * (1 + (options().rounds or ROUNDS)):
            with age.current() as workflow:
                for name, arguments in a_whole_pass(workflow):
                    times[name][age.name].append(seconds(partial(callers[age.name], name.partition(",")[0], arguments)))
                    bare_times.append(seconds(partial(bare, "nothing", {})))

    print(f"A bare call takes {median(bare_times) * 1000:.2f} ms.\n")
    heading(ages, "a bare call")
    for name, by_age in times.items():
        tool, comma, more = name.partition(",")
        row(f"`{tool}`{comma}{more}", [median(taken[1:]) for taken in by_age.values()], median(bare_times))


def a_whole_pass(workflow: Workflow) -> Iterator[Call]:
    """Every module has something to think about."""
    issue, edit = shop.break_down(workflow)
    shop.edit_a_step(workflow)
    shop.slow_down(workflow)
    feedback.give(workflow.id, "Look at the weekends.")
    yield "start_pulse_pass", {}
    yield "judge_step", {"step": "send", "verdict": "holds"}
    yield "record_pulse_result, of Plan Drift", {"reason": "It holds."}
    yield from _goal_work(workflow)
    yield "record_pulse_result, of Goal Work", {"reason": "Wrote a draft."}
    quicker = {"path": "plan.json", "old": "date > out/list7", "new": f"echo {uuid4().hex[:6]} > out/list7"}
    gain = {"step": "list7", "measure": "seconds", "expected": 1}
    yield "propose_improvement", {"title": "Write less", "why": "It is slow.", **quicker, **gain}
    yield "record_pulse_result, of Architecture", {"reason": "Proposed one."}
    yield "read_code", {"step": "collect", "path": "collect.py"}
    yield "search_code", {"step": "collect", "text": "price"}
    yield "try_command", {"step": "collect", "command": "cat feed.json"}
    yield "repair", {"issue": issue.ref, "summary": "Either name.", "edits": [edit.model_dump()]}
    yield "record_pulse_result, of Technical", {"reason": "Repaired it."}


def _goal_work(workflow: Workflow) -> Iterator[Call]:
    word, check_at = uuid4().hex[:6], str(workflow.today() + timedelta(14))
    for view in ("module", "goal_work", "step_concerns", "review_notes"):
        yield f"get_pulse_state, {view}", {"view": view}
    yield "get_goal_metrics", {}
    yield "list_files", {}
    yield "read_file", {"path": "soul.md"}
    yield "write_work", {"path": "pulse/work/draft.md", "content": f"Draft {word}."}
    yield "execute_step", {"step": "list0"}
    yield "run_full_workflow", {"route": "lists"}
    shorter = {"path": "plan.json", "old": "date > out/list1", "new": f"echo {word} > out/list1"}
    yield "change_workflow", {"why": "It is shorter.", **shorter}
    yield "ask_owner", {"question": f"Is {word} a good name?", "context": "For the sale.", "options": ["Yes", "No"]}
    case = {"cost": "Orders.", "evidence": word, "new_wording": "Offer a fifth off.", "route": "lists"}
    yield "challenge_rule", {"rule": shop.RULE, **case}
    item = {"title": f"Sale {word}", "metric": "orders", "check_at": check_at, "links": ["pulse/work/draft.md"]}
    yield "record_pulse_goal_work", {"status": "done", **item}


@contextmanager
def client_of(program: Path, *arguments: str) -> Iterator[Caller]:
    def call(tool: str, given: dict[str, object]) -> None:
        result = portal.call(client.call_tool, tool, given)
        if result.is_error:
            raise RuntimeError(f"{tool} was refused: {result.content}")

    client = Client(StdioServerParameters(command=str(program), args=list(arguments), env=dict(os.environ)))
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(client):
        yield call


if __name__ == "__main__":
    main()
