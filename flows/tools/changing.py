"""Tools that change the workflow, or call its MCP servers."""

import json
from typing import Annotated, Any

from prefect_pulse.errors import Refused
from prefect_pulse.flows.actions import attempt
from prefect_pulse.flows.review import Review
from prefect_pulse.flows.tools.text import Sentences, Title, at_most
from prefect_pulse.policy.actions import CallTool, EditFile

MAX_ARGUMENTS = 10_000

Passage = Annotated[str, at_most(4000)]


def change_workflow(review: Review, path: str, old: Passage, new: Passage, why: Sentences) -> str:
    """Replace one exact passage of plan.json, of the schedules in workflow.json, or of a prompt or script."""
    action = EditFile(path=path, old=old, new=new, why=why)
    review.refuse_credentials(f"{old}\n{new}", "passage")
    outcome = attempt(action, review, why)
    return " ".join([outcome.text, *outcome.files[:5]])


def use_mcp(
    review: Review,
    server: Title,
    tool: Title | None = None,
    arguments: dict[str, Any] | None = None,
    why: Sentences | None = None,
) -> str:
    """Call a tool of one of the workflow's MCP servers. With no tool, list its tools."""
    from prefect_pulse.tasks.mcp_servers import describe_tools

    if tool is None:
        return describe_tools(review.reread(), server)
    action = CallTool(server=server, tool=tool, arguments=arguments or {})
    if len(text := json.dumps(arguments, ensure_ascii=False)) > MAX_ARGUMENTS or not text.isprintable():
        raise Refused(f"Arguments are at most {MAX_ARGUMENTS:,} printable characters, so that the owner can read them.")
    return attempt(action, review, why or "").text
