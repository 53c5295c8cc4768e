"""Seeing what a step's outside data looks like now."""

import shlex
import sys
from collections.abc import Callable, Sequence

from prefect_pulse.errors import PulseError, Refused
from prefect_pulse.tasks.sandbox.hosts import allows, parse
from prefect_pulse.tasks.sandbox.isolation import Sandbox, why_unavailable
from prefect_pulse.tasks.sandbox.scratch import spare_folder
from prefect_pulse.wording import listing, one_line, printable

SHOWN_CHARACTERS = 6000
_SECONDS = 30
_GET = """
import os, sys, urllib.error, urllib.request
try:
    reply = urllib.request.urlopen(os.environ["ADDRESS"])
except urllib.error.HTTPError as error:
    reply = error
print(reply.status, reply.reason)
for name in ("Content-Type", "Link", "Retry-After"):
    if name in reply.headers:
        print(f"{name}: {reply.headers[name]}")
print(flush=True)
sys.stdout.buffer.write(reply.read(64_000))
"""


def get_from_host(address: str, hosts: Sequence[str], redact: Callable[[str], str]) -> str:
    """A GET and nothing else. It goes through the sandbox, so that no redirect or name can lead past `hosts`."""
    wanted = parse(address) if address.lower().startswith(("http://", "https://")) and address.isprintable() else None
    if not (wanted and wanted.named_port and allows(hosts, wanted.host, wanted.named_port)):
        raise Refused(f"That address is not at one of the step's hosts: {listing(hosts) or 'it has none'}.")
    if no_sandbox := why_unavailable():
        raise Refused(no_sandbox)
    output, command = bytearray(), shlex.join([sys.executable, "-IS", "-c", _GET])
    with spare_folder() as empty, spare_folder() as place:
        trouble = Sandbox(empty, place, hosts).run(command, {"ADDRESS": address}, _SECONDS, output.extend)
    text = redact(printable(output.decode(errors="replace")))
    if trouble:
        raise PulseError(f"It could not be fetched. {one_line(text[-300:], 300) or f'It {trouble}.'}")
    return text[:SHOWN_CHARACTERS] + "\n[It goes on.]" * (len(text) > SHOWN_CHARACTERS)
