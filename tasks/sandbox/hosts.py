"""What the entries of a step's `hosts` mean."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address
from urllib.parse import urlsplit

WEB_PORTS = frozenset({80, 443})
_SCHEME_PORTS = {
    "http": 80,
    "ws": 80,
    "https": 443,
    "wss": 443,
    "ssh": 22,
    "sftp": 22,
    "smtps": 465,
    "imaps": 993,
    "postgres": 5432,
    "postgresql": 5432,
    "mysql": 3306,
    "redis": 6379,
    "mongodb": 27017,
    "amqp": 5672,
}
_NAME = re.compile(r"(\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*")
_THIS_MACHINE = {"localhost", "127.0.0.1"}


@dataclass(frozen=True)
class Entry:
    host: str
    """A name, an address or *.domain."""
    ports: frozenset[int]
    named_port: int | None
    """The port that the entry spells out, by number or by a URL's scheme."""

    @property
    def is_wildcard(self) -> bool:
        return self.host.startswith("*")

    def opens(self, host: str, port: int, private: bool) -> bool:
        if self.is_wildcard:
            return host.endswith(self.host[1:]) and port in self.ports and not private and not address_of(host)
        is_same = host == self.host or {host, self.host} == _THIS_MACHINE
        return is_same and (port == self.named_port if private else port in self.ports)


def parse(text: str) -> Entry | None:
    """None for what is neither a host nor a URL. Such an entry opens nothing."""
    text = f"[{text}]" if isinstance(address_of(text), IPv6Address) else text.strip()
    try:
        url = urlsplit(text if "://" in text else f"//{text}")
        host, port = normal(url.hostname or ""), url.port
    except ValueError:
        return None
    named = port or _SCHEME_PORTS.get(url.scheme.partition("+")[0])
    if host is None or port == 0 or (url.scheme and not named):
        return None
    # A site that is pasted as http:// nearly always sends its visitors on to https://.
    ports = frozenset({named}) if named and (port or named not in WEB_PORTS) else WEB_PORTS
    return Entry(host, ports, named)


def allows(hosts: Sequence[str], host: str, port: int, *, private: bool = False) -> bool:
    """`private` says that the name turned out to lead to a loopback or private address."""
    name = normal(host)
    if name is None or name.startswith("*"):
        return False
    private = private or is_private(name)
    return any(entry.opens(name, port, private) for entry in map(parse, hosts) if entry)


def normal(host: str) -> str | None:
    if address := address_of(host.strip("[]")):
        return str(address)
    try:
        name = host.removesuffix(".").encode("idna").decode().lower()
    except UnicodeError:
        return None
    return name if _NAME.fullmatch(name) else None


def address_of(host: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(host)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def is_loopback(host: str) -> bool:
    address = address_of(host)
    return address.is_loopback if address else f".{host}".endswith(".localhost")


def is_private(host: str) -> bool:
    """As far as can be told without looking the name up."""
    address = address_of(host)
    return not address.is_global or address.is_multicast if address else is_loopback(host)


def with_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
