"""The MCP server over stdio. It speaks the protocol, and leaves each call to the manual passes."""

import asyncio
import signal
from functools import cached_property
from importlib.metadata import version
from typing import TYPE_CHECKING

from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import NotificationOptions, Server
from mcp.server.stdio import stdio_server

from prefect_pulse.errors import PulseError
from prefect_pulse.policy.redaction import Redactor

if TYPE_CHECKING:
    from prefect_pulse.app.manual_pass import ManualPasses

START_PATIENCE_SECONDS = 50
"""Clients commonly give up on a call after a minute."""

_INSTRUCTIONS = (
    'Pulse looks after the workflow "{}". To do a pass, call start_pulse_pass and follow what it returns. '
    "The other tools work only while a pass is open, and record_pulse_result ends your part in it."
)


class PulseServer:
    def __init__(self, workflow_id: str, idle_seconds: float) -> None:
        self._workflow_id, self._idle_seconds = workflow_id, idle_seconds

    async def serve(self) -> None:
        """Until the client hangs up, or a signal comes."""
        server: Server[object] = Server(
            "pulse",
            version=version("prefect-pulse"),
            instructions=_INSTRUCTIONS.format(self._workflow_id),
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
        )
        options = server.create_initialization_options(NotificationOptions(tools_changed=True))
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, self._die_of, number)
        # Within this block the SDK points standard output at standard error, so nothing stray reaches the client.
        async with stdio_server() as (incoming, outgoing):
            try:
                await server.run(incoming, outgoing, options)
            finally:
                self._close()

    @cached_property
    def _passes(self) -> "ManualPasses":
        """This imports Prefect, which the handshake should not wait for."""
        from prefect_pulse.app.manual_pass import ManualPasses

        return ManualPasses(self._workflow_id, self._idle_seconds)

    async def _list_tools(self, context: object, params: object) -> types.ListToolsResult:
        from prefect_pulse.flows.tools.schema import description, json_schema

        try:
            tools = self._passes.tools()
        except PulseError as error:
            raise MCPError(types.INTERNAL_ERROR, Redactor()(str(error))) from None
        listed = [
            types.Tool(name=it.__name__, description=description(it), input_schema=json_schema(it)) for it in tools
        ]
        return types.ListToolsResult(tools=listed)

    async def _call_tool(
        self, context: ServerRequestContext[object], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        from prefect_pulse.app.manual_pass import START, Reply

        pending = asyncio.wrap_future(self._passes.submit(params.name, params.arguments or {}))
        try:
            reply = await asyncio.wait_for(pending, START_PATIENCE_SECONDS if params.name == START else None)
        except TimeoutError:
            reply = Reply(f"The pass is still getting ready. Call {START} again to go on waiting.", is_error=True)
        if params.name == START and not reply.is_error:  # Which tools there are depends on the workflow as it is now.
            await context.session.send_tool_list_changed()
        return types.CallToolResult(content=[types.TextContent(text=reply.text)], is_error=reply.is_error)

    def _close(self) -> None:
        if "_passes" in vars(self):
            self._passes.close()

    def _die_of(self, number: signal.Signals) -> None:
        """An orderly exit would wait for the thread that reads standard input."""
        self._close()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
