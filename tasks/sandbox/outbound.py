"""Connecting to a step's hosts on behalf of a sandbox, directly or through the owner's own proxy."""

import asyncio
import socket
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import SplitResult, unquote, urlsplit
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

from prefect_pulse.tasks.sandbox.hosts import allows, is_loopback, is_private, with_port

CONNECT_SECONDS = 30


class Blocked(Exception):
    """The connection is not the step's to make."""


@dataclass(frozen=True)
class Link:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    proxy_headers: list[tuple[str, str]] | None = None
    """Set if the other end is the owner's proxy, which has yet to be told where to go."""

    async def send(self, data: bytes | None) -> None:
        self.writer.write(data or b"")
        await self.writer.drain()

    async def receive(self) -> bytes:
        return await self.reader.read(1 << 16)


async def connect(hosts: Sequence[str], host: str, port: int, scheme: str | None) -> Link:
    """`scheme` picks the owner's proxy. It is None for a client that would not have used one outside either."""
    if not allows(hosts, host, port):  # before the look-up, since a name can itself carry data out
        raise Blocked("it is not in the step's `hosts`")
    proxy = _owners_proxy(scheme, host, port) if scheme else None
    async with asyncio.timeout(CONNECT_SECONDS):
        try:
            found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
        except socket.gaierror:
            if proxy is None:
                raise
            found = []  # Behind a proxy, often only the proxy can look names up.
        addresses = [str(address[0]) for *_, address in found]
        if any(map(is_private, addresses)) and not allows(hosts, host, port, private=True):
            raise Blocked("it leads to a private address, and is not in the step's `hosts` by name and port")
        return await _to_proxy(proxy) if proxy else await _to_any(addresses, port)


async def tunnel(link: Link, host: str, port: int) -> None:
    """Has the owner's proxy, if the link leads to it, connect the link to the host."""
    if link.proxy_headers is not None:
        target = with_port(host, port)
        headers = "".join(f"{name}: {value}\r\n" for name, value in [("Host", target), *link.proxy_headers])
        await link.send(f"CONNECT {target} HTTP/1.1\r\n{headers}\r\n".encode())
        status = (await link.reader.readuntil(b"\r\n\r\n"))[9:12].decode(errors="replace")
        if status != "200":
            raise ConnectionError(f"your proxy answered {status}")


def _owners_proxy(scheme: str, host: str, port: int) -> SplitResult | None:
    proxies = getproxies_environment()
    url: str | None = proxies.get(scheme) or proxies.get("all")
    if not url or is_loopback(host) or proxy_bypass_environment(with_port(host, port), proxies):
        return None
    return urlsplit(url if "://" in url else f"http://{url}")


async def _to_proxy(proxy: SplitResult) -> Link:
    if proxy.scheme not in ("http", "https"):
        raise ConnectionError("the sandbox can only go through an http:// or https:// proxy")
    is_tls = proxy.scheme == "https"
    ends = await asyncio.open_connection(proxy.hostname, proxy.port or (443 if is_tls else 80), ssl=is_tls)
    login = b64encode(unquote(f"{proxy.username}:{proxy.password or ''}").encode()).decode()
    return Link(*ends, [("Proxy-Authorization", f"Basic {login}")] if proxy.username else [])


async def _to_any(addresses: Sequence[str], port: int) -> Link:
    """By address, so that what was checked is what is reached."""
    *others, last = addresses
    for address in others:
        try:
            return Link(*await asyncio.wait_for(asyncio.open_connection(address, port), 3))
        except OSError:
            continue
    return Link(*await asyncio.open_connection(last, port))
