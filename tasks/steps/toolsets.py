"""A prompt step's MCP servers, as tools that any provider accepts."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Self

from pydantic_ai import ModelRetry, RunContext
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.mcp import MCPToolset
from pydantic_ai.messages import BinaryContent, ToolReturn
from pydantic_ai.toolsets import ToolsetTool, WrapperToolset

from prefect_pulse.tasks import mcp_servers
from prefect_pulse.tasks.steps.setting import Setting
from prefect_pulse.workflow.folder import digest
from prefect_pulse.workflow.plan import Step

_LONGEST_NAME = 64


def toolsets_of(step: Step, setting: Setting) -> Iterator["ServerTools"]:
    for name in dict.fromkeys(step.mcp_servers):
        connection = mcp_servers.transport(setting.workflow, name, setting.secrets, setting.folder)
        # The library's five seconds are too few for a server that is downloaded as it starts.
        toolset: MCPToolset[None] = MCPToolset(connection, init_timeout=mcp_servers.TIME_LIMIT_SECONDS)
        yield ServerTools(toolset, name, f"{name}_" if len(step.mcp_servers) > 1 else "", setting.secrets.redact)


@dataclass
class ServerTools(WrapperToolset[None]):
    server: str
    prefix: str
    """Two servers may each have a tool named "search"."""
    redact: Callable[[str], str]
    originals: dict[str, ToolsetTool[None]] = field(default_factory=dict)

    async def __aenter__(self) -> Self:
        with self._explained():
            return await super().__aenter__()

    async def get_tools(self, ctx: RunContext[None]) -> dict[str, ToolsetTool[None]]:
        with self._explained():
            tools = await super().get_tools(ctx)
        self.originals = {_accepted(self.prefix + name): tool for name, tool in tools.items()}
        return {
            name: replace(tool, toolset=self, tool_def=replace(tool.tool_def, name=name))
            for name, tool in self.originals.items()
        }

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[None], tool: ToolsetTool[None]
    ) -> Any:
        original = self.originals[name]
        with self._explained():
            return _readable(await super().call_tool(original.tool_def.name, tool_args, ctx, original))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (ModelRetry, ToolFailed):  # The server's own refusal, which the model can act on.
            raise
        except Exception as error:  # The client raises whatever its transport does.
            raise mcp_servers.Unanswered(self.server, error, self.redact) from None


def _accepted(name: str) -> str:
    """MCP allows dots and 128 characters, and a provider refuses the whole request for one such name."""
    if re.fullmatch(rf"[\w-]{{1,{_LONGEST_NAME}}}", name, re.ASCII):
        return name
    return f"{re.sub(r'[^A-Za-z0-9-]', '_', name)[: _LONGEST_NAME - 7]}_{digest(name)[:6]}"


def _readable(reply: object) -> object:
    """Replies reach the model as text, where an image would be thousands of tokens of base64."""
    if isinstance(reply, ToolReturn):
        return _readable(reply.return_value)
    if isinstance(reply, list):
        return [_readable(part) for part in reply]
    return f"[{reply.media_type}]" if isinstance(reply, BinaryContent) else reply
