"""Sending the outbox: who is told about a workflow, in what words, and what each of them still lacks."""

import os
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from prefect_pulse.errors import InputError, PulseError
from prefect_pulse.ledger import leases, outbox, workflows
from prefect_pulse.ledger.tables import Notice
from prefect_pulse.policy.redaction import Redactor
from prefect_pulse.settings import settings
from prefect_pulse.tasks.links import link_to
from prefect_pulse.tasks.notifier import Address, Failure
from prefect_pulse.tasks.secrets import Secrets
from prefect_pulse.wording import clip, count, listing, one_line, printable
from prefect_pulse.workflow.config import Config
from prefect_pulse.workflow.folder import CONFIG, Workflow
from prefect_pulse.workflow.plan import Plan
from prefect_pulse.workflow.reading import load
from prefect_pulse.workflow.soul import parse_soul

BLOCK_PREFIX = "pulse-notifier/"
MOST_SENT_SINGLY = 10
"""More than this, as after an outage, go as one message."""
REPEAT = "This may be a repeat: an earlier try to send it was not confirmed."

_LONGEST_TITLE, _LONGEST_BODY = 200, 8000
_MOST_AT_ONCE = 16
_MENTION = re.compile(r"(?<!\w)@(?=[\w&!])|@(?=everyone|here\b)|<(?=[!#])")

Item = TypeVar("Item")
Result = TypeVar("Result")


def deliver() -> None:
    """Sends what is due, for every workflow. What cannot be sent is put off, and raises an alarm."""
    if waiting := outbox.workflows_with_due():
        _side_by_side(_deliver_for, waiting)


def check_notifier(workflow: Workflow | None, send_test: bool) -> str:
    audience = _Audience(workflow, workflow.title if workflow else "Pulse")
    if not audience.entries:
        return f'No notifier is set, so no notices are sent. Set PULSE_NOTIFY, or "notify" in {CONFIG}.'
    services = [address.service for address in audience.addresses]
    if send_test:
        test = audience.message("A test", "Notices from Pulse will arrive here.")
        if failures := [it for it in _side_by_side(lambda address: address.send(*test), audience.addresses) if it]:
            raise PulseError(" ".join(failure.cause for failure in failures))
    return f"Notices go to {listing(services)}, from {audience.setting}.{' A test was sent.' * send_test}"


class _Audience:
    """Who is told about one workflow, and in what words."""

    def __init__(self, workflow: Workflow | None, label: str) -> None:
        own = workflow.config.notify.to if workflow else []
        self.entries = own or settings().notify.split()
        self.setting = f'"notify" in {CONFIG}' if own else "PULSE_NOTIFY"
        self._label = label
        self._secrets = Secrets(workflow) if workflow else None
        self._fill = self._secrets.fill if own and self._secrets else str

    @cached_property
    def addresses(self) -> list[Address]:
        found = (address for numbered in enumerate(self.entries, 1) for address in self._resolve(*numbered))
        return list({address.key: address for address in found}.values())

    @property
    def needs_prefect(self) -> bool:
        with suppress(InputError):
            if self._secrets and self._secrets.in_blocks:
                return True
        return any(entry.startswith(BLOCK_PREFIX) for entry in self.entries)

    def message(self, title: str, body: str, link: str | None = None) -> tuple[str, str]:
        title = one_line(self._plain(f"{self._label}: {title}"), _LONGEST_TITLE)
        body = clip(self._plain(body).strip(), _LONGEST_BODY)
        return title, f"{link}\n\n{body}" if link else body  # First, since a service may cut a long message short.

    def _plain(self, text: str) -> str:
        text = printable(text)
        with suppress(InputError):  # The notice may be about the very file that the secrets are in.
            text = self._secrets.redact(text) if self._secrets else text
        text = Redactor(address.url for address in self.addresses if not address.problem)(text)
        return _MENTION.sub("\\g<0>\N{ZERO WIDTH SPACE}", text)

    def _resolve(self, number: int, entry: str) -> Iterator[Address]:
        place = f"Address {number} of {self.setting}"
        try:
            urls = _from_block(entry) if entry.startswith(BLOCK_PREFIX) else self._fill(entry)
        except PulseError as error:
            yield Address(place, entry, str(error))
        else:
            yield from (Address(place, url) for url in urls.split() or [""])


def _deliver_for(workflow_id: str) -> None:
    holder = None if leases.live(leases.review_lease(workflow_id)) else leases.acquire(f"notify/{workflow_id}")
    if holder is None:
        return
    with leases.kept(holder):
        notices = outbox.due(workflow_id)
        try:
            if notices:
                _attempt(workflow_id, notices)
        except Exception as error:  # Whatever is wrong with one workflow, the others are served.
            cause = str(error) if isinstance(error, PulseError) else f"{type(error).__name__}. Run: pulse doctor"
            outbox.end_attempt(workflow_id, notices, {"unknown"}, {"unknown": cause})


def _attempt(workflow_id: str, notices: Sequence[Notice]) -> None:
    workflow = _as_far_as_readable(workflow_id)
    audience = _Audience(workflow, workflow.title if workflow else workflow_id)
    if not audience.entries and workflow is None:
        raise PulseError(f"{CONFIG} cannot be read, and PULSE_NOTIFY is not set. Run: pulse check {workflow_id}")
    if not audience.entries:
        outbox.drop_unaddressed(workflow_id, notices)
    elif not audience.needs_prefect or _has_prefect():  # Otherwise they wait for a process that has it.
        addresses = audience.addresses
        failures = _side_by_side(lambda address: _send_missing(audience, address, notices), addresses)
        problems = {address.key: failure for address, failure in zip(addresses, failures, strict=True) if failure}
        outbox.end_attempt(workflow_id, notices, {address.key for address in addresses}, problems)


def _send_missing(audience: _Audience, address: Address, notices: Sequence[Notice]) -> str | None:
    """Returns the problem, if any. A stalled address is waited for only once."""
    problem = None
    for batch in _batches(address, notices):
        if failure := _send(audience, address, batch):
            problem = failure.cause
            if not failure.next_may_pass:
                break
    return problem


def _batches(address: Address, notices: Sequence[Notice]) -> Iterator[list[Notice]]:
    """Notices go together only if the same recipients lack them."""
    alike = defaultdict(list)
    for notice in (notice for notice in notices if address.key not in notice.delivered_to):
        alike[outbox.recipients_reached(notice, address.key)].append(notice)
    for missing in alike.values():
        yield from [missing] if len(missing) > MOST_SENT_SINGLY else ([notice] for notice in missing)


def _send(audience: _Audience, address: Address, batch: Sequence[Notice]) -> Failure | None:
    first = batch[0]
    if len(batch) == 1:
        title, body = first.title, first.body.strip() or first.title
    else:
        title, body = count(len(batch), "notice"), "\n".join(f"- {notice.title}" for notice in reversed(batch))
    link = link_to(first.workflow_id, first if len(batch) == 1 else None)
    unconfirmed = {notice.id for notice in batch if outbox.may_have_arrived(notice, address.key)}
    message = audience.message(title, f"{REPEAT}\n\n{body}" if unconfirmed else body, link)
    outbox.begin_sending(batch, address.key)
    failure = address.send(*message, outbox.recipients_reached(first, address.key))
    if failure is None:
        outbox.mark_delivered(batch, address.key)
    elif failure.may_have_arrived:
        outbox.mark_reached(batch, address.key, failure.reached)
    else:
        outbox.mark_refused([notice for notice in batch if notice.id not in unconfirmed], address.key)
    return failure


def _as_far_as_readable(workflow_id: str) -> Workflow | None:
    """A broken plan.json is worth a notice, and workflow.json alone says where to send it."""
    folder = Path(workflows.registration(workflow_id).folder)
    with suppress(InputError, OSError):
        return Workflow.load(folder)
    with suppress(InputError, OSError):
        return Workflow(folder, load(Config, folder / CONFIG), Plan.model_construct(steps=[]), parse_soul(""))
    return None


def _has_prefect() -> bool:
    if "prefect" not in sys.modules and not os.getenv("PREFECT_API_URL"):
        return False  # Importing it only to ask would be slow, and would make a folder in the owner's home.
    from prefect_pulse.blocks.saved import has_server

    return has_server()


def _from_block(reference: str) -> str:
    from prefect_pulse.blocks import PulseNotifier
    from prefect_pulse.blocks.saved import saved

    return saved(PulseNotifier, reference).urls.get_secret_value()


def _side_by_side(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Each thread gets the caller's context, which holds the Prefect server's address."""
    with ThreadPoolExecutor(_MOST_AT_ONCE) as pool:
        return [future.result() for future in [pool.submit(copy_context().run, work, item) for item in items]]
