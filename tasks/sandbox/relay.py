"""Carrying a sandbox's traffic: HTTP proxy requests one by one, and tunnels byte by byte."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from urllib.parse import SplitResult, urlsplit

import h11

from prefect_pulse.tasks.sandbox.outbound import Blocked, Link

Reach = Callable[[str, int, str], AbstractAsyncContextManager[Link]]
"""From a host, a port and a scheme to a link there. For "https" the link is a tunnel."""

_FOR_THE_PROXY = {b"host", b"connection", b"keep-alive", b"proxy-connection", b"proxy-authorization", b"expect"}


async def serve_proxy_client(client: Link, reach: Reach) -> None:
    """Each request is checked and connected anew. A plain one that fails gets no answer, which might pass for data."""
    http = h11.Connection(h11.SERVER)
    while isinstance(request := await _next_event(http, client), h11.Request):
        if request.method == b"CONNECT":
            return await _connect(urlsplit(f"//{request.target.decode()}"), http, client, reach)
        url = urlsplit(request.target.decode())
        if url.scheme != "http":
            return None
        async with reach(url.hostname or "", url.port or 80, "http") as server:
            await _exchange(_for_server(request, url, server), http, client, server)
        if http.our_state is not h11.DONE or http.their_state is not h11.DONE:
            return None
        http.start_next_cycle()
    return None


async def splice(client: Link, server: Link) -> None:
    async def pour(source: Link, sink: Link) -> None:
        while data := await source.receive():
            await sink.send(data)
        if sink.writer.can_write_eof():
            sink.writer.write_eof()

    async with asyncio.TaskGroup() as both:
        both.create_task(pour(client, server))
        both.create_task(pour(server, client))


async def _connect(target: SplitResult, http: h11.Connection, client: Link, reach: Reach) -> None:
    try:
        async with reach(target.hostname or "", target.port or 443, "https") as server:
            await client.send(b"HTTP/1.1 200 OK\r\n\r\n")
            await server.send(http.trailing_data[0])
            await splice(client, server)
    except Blocked:
        await client.send(b"HTTP/1.1 403 Not in the step's hosts\r\nContent-Length: 0\r\n\r\n")
    except OSError:
        await client.send(b"HTTP/1.1 502 Bad Gateway\r\nContent-Length: 0\r\n\r\n")


def _for_server(request: h11.Request, url: SplitResult, server: Link) -> h11.Request:
    """The Host header is made from the address that was checked, whatever the client put there."""
    authority = url.netloc.rpartition("@")[2]
    path = request.target.decode().partition(url.netloc)[2]
    path = path if path.startswith("/") else f"/{path}"
    ours = [("Host", authority), *(server.proxy_headers or [])]
    return h11.Request(
        method=request.method,
        target=path if server.proxy_headers is None else f"http://{authority}{path}",
        headers=[*((name.encode(), value.encode()) for name, value in ours), *_end_to_end(request)],
    )


async def _exchange(request: h11.Request, http: h11.Connection, client: Link, server: Link) -> None:
    onward = h11.Connection(h11.CLIENT)
    if http.they_are_waiting_for_100_continue:
        await client.send(http.send(h11.InformationalResponse(status_code=100, headers=[])))
    await server.send(onward.send(request))
    while http.their_state is h11.SEND_BODY:
        await server.send(onward.send(await _next_event(http, client)))
    while http.our_state in (h11.SEND_RESPONSE, h11.SEND_BODY):
        event = await _next_event(onward, server)
        if isinstance(event, h11.Response):
            event = h11.Response(status_code=event.status_code, reason=event.reason, headers=_end_to_end(event))
        if not isinstance(event, h11.InformationalResponse):
            await client.send(http.send(event))


def _end_to_end(message: h11.Request | h11.Response) -> list[tuple[bytes, bytes]]:
    """With both a length and chunks, the next in line might read part of a body as a request that nobody checked."""
    dropped = _FOR_THE_PROXY | ({b"content-length"} if b"transfer-encoding" in dict(message.headers) else set())
    return [(name, value) for name, value in message.headers.raw_items() if name.lower() not in dropped]


async def _next_event(http: h11.Connection, link: Link) -> h11.Event:
    while (event := http.next_event()) is h11.NEED_DATA:
        http.receive_data(await link.receive())
    assert isinstance(event, h11.Event)
    return event
