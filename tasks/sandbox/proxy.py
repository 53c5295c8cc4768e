"""A sandbox's one way out. Pulse listens inside its network, on sockets that inside.py lends, and connects outside.

Clients that heed the proxy variables find an HTTP proxy. For the rest, each named host has a door: a port inside, at
the address that the sandbox's /etc/hosts gives for the name, that leads to that host and port alone.
"""

import asyncio
import fcntl
import os
import socket
import struct
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import ExitStack, asynccontextmanager, closing, contextmanager, suppress
from functools import partial
from ipaddress import IPv4Address
from pathlib import Path

from prefect_pulse.tasks.sandbox import inside, limits, outbound, relay
from prefect_pulse.tasks.sandbox.hosts import address_of, allows, is_loopback, normal, parse, with_port
from prefect_pulse.tasks.sandbox.outbound import Blocked, Link

ADDRESS = ("127.77.0.1", 61080)
VARIABLES = {
    spelled: f"http://{with_port(*ADDRESS)}"
    for name in ("http_proxy", "https_proxy")
    for spelled in (name, name.upper())
}
_SIOCSIFADDR = 0x8916

Handler = Callable[[Link], Awaitable[None]]


class Proxy:
    def __init__(self, hosts: Sequence[str], tell: Callable[[str], None]) -> None:
        self._hosts, self._tell = hosts, tell
        self._entries = [entry for entry in map(parse, hosts) if entry and not entry.is_wildcard]
        named = sorted({entry.host for entry in self._entries if not address_of(entry.host)} - {"localhost"})
        self.names = {name: str(IPv4Address(ADDRESS[0]) + number) for number, name in enumerate(named, 1)}
        """The address, inside, of each host that is given by name."""
        self._lender_is_free, self._connections = asyncio.Lock(), 0

    @contextmanager
    def serving(self, path: Path) -> Iterator[None]:
        """Waits at `path` for the sandbox, and serves it on a thread until the block ends."""
        with _listener_at(path) as listener:
            runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
            loop, ended = runner.get_loop(), asyncio.Event()
            thread = threading.Thread(target=self._run, args=(runner, listener, ended), daemon=True)
            thread.start()
            try:
                yield
            finally:
                loop.call_soon_threadsafe(ended.set)
                thread.join(1)  # A look-up that hangs is left to end by itself.

    def _run(self, runner: asyncio.Runner, listener: socket.socket, ended: asyncio.Event) -> None:
        async def until_ended() -> None:
            serving = asyncio.create_task(self._serve(listener))
            await ended.wait()
            serving.cancel()

        with runner:
            runner.run(until_ended())

    async def _serve(self, listener: socket.socket) -> None:
        self._lender, _ = await asyncio.get_running_loop().sock_accept(listener)
        self._lender.settimeout(10)
        with ExitStack() as sockets:
            sockets.enter_context(self._lender)
            async with asyncio.TaskGroup() as tasks:
                for number, (address, handler) in enumerate(self._ports().items()):
                    port = sockets.enter_context(await self._borrow_socket())
                    try:
                        _listen(port, address, f"lo:{number}")
                    except OSError as error:
                        self._tell(f"The sandbox could not listen at {with_port(*address)}: {error.strerror}.")
                    else:
                        tasks.create_task(self._accept(port, handler, tasks))
                self._lender.send(inside.START)

    def _ports(self) -> dict[tuple[str, int], Handler]:
        ports: dict[tuple[str, int], Handler] = {ADDRESS: partial(relay.serve_proxy_client, reach=self._reach)}
        addresses = self.names | {"localhost": "127.0.0.1"}
        for host, port in ((entry.host, port) for entry in self._entries for port in entry.ports):
            if ":" not in host and allows(self._hosts, host, port):
                ports.setdefault((addresses.get(host, host), port), partial(self._door, host, port))
        return ports

    async def _accept(self, port: socket.socket, handler: Handler, tasks: asyncio.TaskGroup) -> None:
        while True:
            connection, _ = await asyncio.get_running_loop().sock_accept(port)
            if self._connections < limits.CONNECTIONS:
                self._connections += 1
                tasks.create_task(self._attend(connection, handler))
            else:  # Left to wait, it might wait for ever behind idle connections that its own client keeps.
                self._tell(f"The sandbox closed a connection, at its limit of {limits.CONNECTIONS} at once.")
                connection.close()

    async def _attend(self, connection: socket.socket, handler: Handler) -> None:
        # Whatever either end sends, or fails to, only this connection ends.
        with suppress(Exception):
            client = Link(*await asyncio.open_connection(sock=connection))
            with closing(client.writer):
                await handler(client)
        self._connections -= 1

    async def _door(self, host: str, port: int, client: Link) -> None:
        async with self._reach(host, port, None) as server:
            await relay.splice(client, server)

    @asynccontextmanager
    async def _reach(self, host: str, port: int, scheme: str | None) -> AsyncIterator[Link]:
        host = normal(host) or host
        with ExitStack() as links:
            try:
                link = await self._own_server(host, port) or await outbound.connect(self._hosts, host, port, scheme)
                links.callback(link.writer.close)
                if scheme == "https":
                    await outbound.tunnel(link, host, port)
            except Blocked as reason:
                self._tell(f"The sandbox blocked a connection to {with_port(host, port)}: {reason}.")
                raise
            except OSError as error:
                self._tell(f"The sandbox could not connect to {with_port(host, port)}: {_cause(error)}.")
                raise
            yield link

    async def _own_server(self, host: str, port: int) -> Link | None:
        """A server that the command itself has started, such as a test's stub."""
        if not is_loopback(host) or allows(self._hosts, host, port):
            return None
        connection = await self._borrow_socket()
        try:
            await asyncio.get_running_loop().sock_connect(connection, (str(address_of(host) or "127.0.0.1"), port))
        except OSError:
            connection.close()
            return None
        return Link(*await asyncio.open_connection(sock=connection))

    async def _borrow_socket(self) -> socket.socket:
        async with self._lender_is_free:
            self._lender.send(inside.MAKE_SOCKET)
            _, [descriptor], *_ = await asyncio.to_thread(socket.recv_fds, self._lender, 1, 1)
        os.set_inheritable(descriptor, False)
        borrowed = socket.socket(fileno=descriptor)
        borrowed.setblocking(False)
        return borrowed


def _listener_at(path: Path) -> socket.socket:
    listener, folder = socket.socket(socket.AF_UNIX), os.open(path.parent, os.O_RDONLY)
    try:
        listener.bind(f"/proc/self/fd/{folder}/{path.name}")  # A socket's path may have only 107 bytes.
    finally:
        os.close(folder)
    listener.listen()
    listener.setblocking(False)
    return listener


def _listen(port: socket.socket, address: tuple[str, int], alias: str) -> None:
    """Pulse owns the sandbox's namespaces. So it may add addresses and take low ports there, as nothing inside may."""
    if not is_loopback(address[0]):
        request = struct.pack("16sH2x4s16x", alias.encode(), socket.AF_INET, socket.inet_aton(address[0]))
        fcntl.ioctl(port, _SIOCSIFADDR, request)
    port.bind(address)
    port.listen(socket.SOMAXCONN)


def _cause(error: OSError) -> str:
    if isinstance(error, TimeoutError):
        return "it did not answer"
    return os.strerror(error.errno) if isinstance(error, ConnectionError) and error.errno else str(error)
