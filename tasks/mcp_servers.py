"""Talking to a workflow's own MCP servers."""

import asyncio
import json
import os
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, TypeVar

from fastmcp import Client
from fastmcp.client.transports import ClientTransport, StdioTransport, StreamableHttpTransport
from mcp import types

from prefect_pulse.errors import PulseError
from prefect_pulse.policy.actions import CallTool
from prefect_pulse.tasks.model.guard import MAX_REPLY
from prefect_pulse.tasks.process import environment
from prefect_pulse.tasks.secrets import Secrets
from prefect_pulse.wording import one_line
from prefect_pulse.workflow.config import McpServer
from prefect_pulse.workflow.folder import Workflow

TIME_LIMIT_SECONDS = 120

T = TypeVar("T")


class Unanswered(PulseError):
    def __init__(self, server: str, error: Exception, redact: Callable[[str], str]) -> None:
        why = one_line(redact(f"{type(error).__name__}: {error}"), 300)
        super().__init__(f'The MCP server "{server}" did not answer, so a call may or may not have happened. {why}')


def transport(workflow: Workflow, name: str, secrets: Secrets, folder: Path) -> ClientTransport:
    server = workflow.config.server(name)
    if server.command:
        variables = environment(workflow.folder, secrets.values(server.secrets))
        quiet = Path(os.devnull)  # What a server prints may hold its secrets.
        return StdioTransport(server.command, server.args, variables, str(folder), False, quiet)
    headers = {header: secrets.fill(value) for header, value in server.headers.items()}
    return StreamableHttpTransport(secrets.fill(server.url or ""), headers)


def describe_tools(workflow: Workflow, name: str) -> str:
    """Where the schemas would not fit in one reply, only the arguments' names are given, so that no tool is cut off."""
    server, tools = workflow.config.server(name), _with_client(workflow, name, lambda client: client.list_tools())
    in_full = "\n".join(f"{_heading(server, tool, 300)} {json.dumps(tool.input_schema)}" for tool in tools)
    if len(in_full) <= MAX_REPLY:
        return in_full
    return "\n".join(f"{_heading(server, tool, 80)} ({_arguments(tool)})" for tool in tools)


def call_tool(workflow: Workflow, action: CallTool) -> tuple[bool, str]:
    """Whether it went well, and what it said, redacted."""
    result = _with_client(workflow, action.server, lambda client: client.call_tool_mcp(action.tool, action.arguments))
    said = "\n".join(getattr(getattr(part, "resource", part), "text", f"[{part.type}]") for part in result.content)
    if not said and result.structured_content is not None:
        said = json.dumps(result.structured_content, ensure_ascii=False)
    return not result.is_error, Secrets(workflow).redact(said)


def _heading(server: McpServer, tool: types.Tool, room: int) -> str:
    effects = server.effects_of(tool.name) or "undeclared"
    return f"{tool.name} (effects: {effects}): {one_line(tool.description or '', room)}"


def _arguments(tool: types.Tool) -> str:
    names, required = (tool.input_schema.get(key) or () for key in ("properties", "required"))
    return ", ".join(name if name in required else f"{name}?" for name in names)


def _with_client(workflow: Workflow, name: str, use: Callable[[Client[Any]], Awaitable[T]]) -> T:
    secrets = Secrets(workflow)
    connection = transport(workflow, name, secrets, workflow.folder)

    async def session() -> T:
        async with asyncio.timeout(TIME_LIMIT_SECONDS), Client(connection) as client:
            return await use(client)

    try:
        return asyncio.run(session())
    except Exception as error:  # The client raises whatever its transport does.
        raise Unanswered(name, error, secrets.redact) from None
