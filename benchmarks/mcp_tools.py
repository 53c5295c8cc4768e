"""A manual pass over MCP, against a call of a tool that does nothing, on a new workflow and on an old one.

uv run python -m benchmarks.mcp_tools
"""

import os
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from benchmarks.history import add_history
from benchmarks.timing import BIN, clean_home, seconds
from prefect_pulse.app.demo import sample
from prefect_pulse.deployments import embedded

ROUNDS = 7
AGES = {"new": 0, "ten years": 3653}
BARE_SERVER = """
from mcp.server.mcpserver import MCPServer
server = MCPServer("bare")
server.add_tool(lambda: "ok", name="nothing", structured_output=False)
server.run()
"""
CALLS: dict[str, dict[str, object]] = {
    "start_pulse_pass": {"goal_work": True},
    "read_file": {"path": "soul.md"},
    "get_pulse_state": {"view": "module"},
    "get_goal_metrics": {},
    "write_work": {"path": "pulse/work/draft.md", "content": "A draft."},
    "execute_step": {"step": "collect"},
    "record_pulse_result": {"reason": "Wrote a draft."},
}

Caller = Callable[[str, dict[str, object]], None]


def main() -> None:
    with clean_home() as folder, embedded.in_use(), ExitStack() as servers:
        bare = servers.enter_context(client_of(BIN / "python", "-c", BARE_SERVER))
        callers = {}
        for age, days in AGES.items():
            workflow = sample.set_up(folder / f"aged{days}")
            add_history(workflow, days)
            callers[age] = call = servers.enter_context(client_of(BIN / "pulse", "mcp", workflow.id))
            call("start_pulse_pass", {})  # Plan Drift must clear the plan before a step may run.
            call("record_pulse_result", CALLS["record_pulse_result"])

        bare_times, times = [], defaultdict(list)
        for _ in range(ROUNDS):
            for age, call in callers.items():
                for tool, arguments in CALLS.items():
                    times[tool, age].append(seconds(partial(call, tool, arguments)))
                    bare_times.append(seconds(partial(bare, "nothing", {})))

    baseline = statistics.median(bare_times)
    print(f"A bare call takes {baseline * 1000:.2f} ms.\n")
    print("| |", *(f"{age}, ms | ratio to a bare call |" for age in AGES))
    print("|---|" + "--:|--:|" * len(AGES))
    for tool in CALLS:
        medians = [statistics.median(times[tool, age]) for age in AGES]
        print(f"| `{tool}` |", *(f"{median * 1000:.0f} | {median / baseline:.0f} |" for median in medians))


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
