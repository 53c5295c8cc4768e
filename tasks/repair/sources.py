"""Seeing what a step's outside data looks like now."""

from collections.abc import Callable, Sequence

import httpx

from prefect_pulse.errors import PulseError, Refused
from prefect_pulse.tasks.sandbox.hosts import allows
from prefect_pulse.wording import listing, printable

SHOWN_CHARACTERS = 6000
_READ_BYTES = 64_000
_SECONDS = 30


def get_from_host(address: str, hosts: Sequence[str], redact: Callable[[str], str]) -> str:
    """Only a GET, only at a host that the owner has named, and with no redirect followed."""
    try:
        url = httpx.URL(address)
        if url.scheme not in ("http", "https") or not allows(hosts, url.host, url.port or _default_port(url)):
            raise Refused(f"That address is not at one of the step's hosts: {listing(hosts) or 'it has none'}.")
        with httpx.stream("GET", url, timeout=_SECONDS) as response:
            body = next(response.iter_text(_READ_BYTES), "")
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        raise PulseError(f"It could not be fetched: {type(error).__name__}.") from None
    headers = [
        f"{name}: {value}"
        for name in ("content-type", "location", "retry-after")
        if (value := response.headers.get(name))
    ]
    text = redact(printable("\n".join([f"{response.status_code} {response.reason_phrase}", *headers, "", body])))
    return text[:SHOWN_CHARACTERS] + "\n[It goes on.]" * (len(text) > SHOWN_CHARACTERS)


def _default_port(url: httpx.URL) -> int:
    return 443 if url.scheme == "https" else 80
