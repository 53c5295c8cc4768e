"""A manual pass over MCP that uses each module's tools, at each age, against a call of a tool that does nothing.

The web, the search engine and a step's host are one site on loopback, so those rows hold only Pulse's own share.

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
from benchmarks.repairs.outside import Reply, Service
from benchmarks.timing import BIN, clean_home, options, seconds, shared_server
from prefect_pulse.ledger import concerns, feedback, workflows
from prefect_pulse.workflow.folder import CONFIG, PLAN, SOUL, Workflow
from prefect_pulse.workflow.json_edit import set_value

ROUNDS = 3
BARE_SERVER = """
from mcp.server.mcpserver import MCPServer
server = MCPServer("bare")
server.add_tool(lambda: "ok", name="nothing", structured_output=False)
server.run()
"""
ARTICLE = (
    "<title>Prices</title>" + "<h2>A part</h2><p>Shops <b>often</b> see <a href='/more'>more</a> on Fridays.</p>" * 600
)

Caller = Callable[[str, dict[str, object]], None]
Call = tuple[str, dict[str, object]]
"""A tool's name, which may go on after a comma, and its arguments."""


def main() -> None:
    with clean_home() as folder, shared_server(), Service() as site, ExitStack() as servers:
        site.serves = _pages(site.host)
        bare, ages = servers.enter_context(client_of(BIN / "python", "-c", BARE_SERVER)), every_age(folder)
        callers, bare_times, times = {}, [], defaultdict(lambda: defaultdict(list))
        for age in ages:
            with age.current() as workflow:
                callers[age.name] = servers.enter_context(
                    client_of(BIN / "python", Path(__file__).with_name("loopback_mcp.py"), site.host, workflow.id)
                )
        for age in ages * (1 + (options().rounds or ROUNDS)):
            with age.current() as workflow:
                for name, arguments in a_whole_pass(workflow, site.host):
                    times[name][age.name].append(seconds(partial(callers[age.name], name.partition(",")[0], arguments)))
                    bare_times.append(seconds(partial(bare, "nothing", {})))

    print(f"A bare call takes {median(bare_times) * 1000:.2f} ms.\n")
    heading(ages, "a bare call")
    for name, by_age in times.items():
        tool, comma, more = name.partition(",")
        row(f"`{tool}`{comma}{more}", [median(taken[1:]) for taken in by_age.values()], median(bare_times))


def _pages(host: str) -> dict[str, Reply]:
    hits = [{"title": f"Prices {it}", "url": f"http://{host}/found?{it}", "text": "On Fridays."} for it in range(6)]
    article = Reply(ARTICLE, headers={"Content-Type": "text/html; charset=utf-8"})
    return {"/search": Reply(hits), "/found": article, "/mine": article, "/feed": Reply([{"price": 12}] * 100)}


def equipped(workflow: Workflow, host: str) -> Workflow:
    """With what some tools are offered only for: an MCP server, a host, and a rule that has no class yet."""
    server = {"command": str(BIN / "python"), "args": ["-c", BARE_SERVER], "effects": "none"}
    for name, place, value in [(CONFIG, ("mcp_servers",), {"bare": server}), (PLAN, ("steps", 1, "hosts"), [host])]:
        (workflow.folder / name).write_text(set_value(workflow.text(name), place, value))
    rule = f"- Cite http://{host}/mine in week {uuid4().hex[:6]}. (user request, 2026-01-05)\n"
    (workflow.folder / SOUL).write_text(shop.SOUL + rule)
    return workflows.open_by_id(workflow.id)


def a_whole_pass(workflow: Workflow, host: str) -> Iterator[Call]:
    """Every module has something to think about."""
    workflow = equipped(workflow, host)
    issue, edit = shop.break_down(workflow)
    shop.edit_a_step(workflow)
    shop.slow_down(workflow)
    feedback.give(workflow.id, "Look at the weekends.")
    concerns.report(workflow.id, "collect", ["The feed was late."])
    yield "start_pulse_pass", {}
    yield "judge_step", {"step": "send", "verdict": "holds"}
    yield "record_pulse_result, of Plan Drift", {"reason": "It holds."}
    yield from _research(host)
    yield from _goal_work(workflow)
    yield "record_pulse_result, of Goal Work", {"reason": "Wrote a draft."}
    quicker = {"path": "plan.json", "old": "date > out/list7", "new": f"echo {uuid4().hex[:6]} > out/list7"}
    gain = {"step": "list7", "measure": "seconds", "expected": 1}
    yield "propose_improvement", {"title": "Write less", "why": "It is slow.", **quicker, **gain}
    yield "record_pulse_result, of Architecture", {"reason": "Proposed one."}
    yield "read_code", {"step": "collect", "path": "collect.py"}
    yield "search_code", {"step": "collect", "text": "price"}
    yield "try_command", {"step": "collect", "command": "cat feed.json"}
    yield "fetch_host", {"step": "list0", "url": f"http://{host}/feed"}
    lead = concerns.leads(workflow.id)[0].ref
    yield "record_pulse_issue", {"issue": lead, "disposition": "not_a_problem", "reason": "It came in the end."}
    yield "repair", {"issue": issue.ref, "summary": "Either name.", "edits": [edit.model_dump()]}
    yield "record_pulse_result, of Technical", {"reason": "Repaired it."}


def _research(host: str) -> Iterator[Call]:
    yield "search_web", {"query": "when do shops sell most"}
    yield "fetch_page, a search result", {"url": f"http://{host}/found?0"}
    yield "fetch_page, from the owner's files", {"url": f"http://{host}/mine"}
    yield "use_mcp, to list", {"server": "bare"}
    yield "use_mcp, to call", {"server": "bare", "tool": "nothing"}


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
    yield "classify_rules", {"choices": [workflow.soul.rules[-1].text], "boundaries": []}
    case = {"cost": "Orders.", "evidence": word, "new_wording": "Offer a fifth off.", "route": "lists"}
    yield "challenge_rule", {"rule": shop.RULE, **case}
    item = {"title": f"Sale {word}", "metric": "orders", "check_at": check_at, "links": ["pulse/work/draft.md"]}
    yield "record_pulse_goal_work", {"status": "done", **item}


@contextmanager
def client_of(program: Path, *arguments: object) -> Iterator[Caller]:
    def call(tool: str, given: dict[str, object]) -> None:
        result = portal.call(client.call_tool, tool, given)
        if result.is_error:
            raise RuntimeError(f"{tool} was refused: {result.content}")

    client = Client(StdioServerParameters(command=str(program), args=list(map(str, arguments)), env=dict(os.environ)))
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(client):
        portal.call(client.list_tools)
        yield call


if __name__ == "__main__":
    main()
