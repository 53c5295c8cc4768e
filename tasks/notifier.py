"""Sending one message to one address, through apprise. An address is a secret, so nothing here shows or stores one."""

import logging
import re
from collections.abc import Iterator, Set
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from prefect_pulse.errors import InputError, PulseError
from prefect_pulse.workflow.folder import digest

if TYPE_CHECKING:
    from apprise import Apprise, NotifyBase

PATIENCE_SECONDS = 15.0

_GATEWAY_GAVE_UP = (502, 504)
_TOO_MANY_REQUESTS = 429


@dataclass(frozen=True)
class Failure:
    cause: str
    may_have_arrived: bool = False
    next_may_pass: bool = False
    """It may be about this one message, or about one recipient."""
    reached: Set[str] = frozenset()
    """Digests of the recipients that took it at this try, where the address has several."""


@dataclass
class _Try:
    """What apprise says and does in one call. It carries this into its threads, with the rest of the context."""

    reached_before: Set[str] = frozenset()
    reached: list[str] = field(default_factory=list)
    said: list[str] = field(default_factory=list)

    @property
    def status(self) -> int | None:
        """Nothing else is taken from what it says, since that can quote the URL."""
        found = re.search(r"error=([1-5]\d\d)\b", " ".join(self.said))
        return int(found[1]) if found else None


_current: ContextVar[_Try] = ContextVar("current")


@dataclass(frozen=True)
class Address:
    place: str
    """How to speak of it without showing it."""
    url: str = field(repr=False)
    problem: str | None = None
    """Why its URL could not be had."""

    @property
    def key(self) -> str:
        return digest(self.url)[:12]

    @property
    def service(self) -> str:
        return str(self._apprise[0].service_name)

    def send(self, title: str, body: str, reached_before: Set[str] = frozenset()) -> Failure | None:
        """Passes over the recipients that an earlier try has reached."""
        try:
            apprise = self._apprise
        except PulseError as error:
            return Failure(str(error))
        with _off_the_record(_Try(reached_before)) as attempt:
            is_sent = apprise.notify(body, title, body_format="text", timeout=PATIENCE_SECONDS)
        return None if is_sent else self._failure(attempt)

    def _failure(self, attempt: _Try) -> Failure:
        status, reached = attempt.status, frozenset(attempt.reached)
        cause = f"answered {status}" if status else "could not be reached, or refused the message"
        some_have_it = bool(reached or attempt.reached_before)
        return Failure(
            f"{self.place} ({self.service}) {cause}{' for some of its recipients' * some_have_it}. Check that address.",
            # Of several requests, the status tells of one.
            may_have_arrived=status is None or status in _GATEWAY_GAVE_UP or len(self._apprise[0]) > 1,
            next_may_pass=some_have_it or (status is not None and status // 100 == 4 and status != _TOO_MANY_REQUESTS),
            reached=reached,
        )

    @cached_property
    def _apprise(self) -> "Apprise":
        if self.problem:
            raise PulseError(f"{self.place}: {self.problem.rstrip('.')}.")
        from apprise import Apprise, OverflowMode

        with _off_the_record(_Try()):
            service = Apprise.instantiate(self.url)
        if service is None:
            raise InputError(f"{self.place} is not an apprise URL. One looks like mailto://user:password@example.org.")
        if service.overflow_mode == OverflowMode.UPSTREAM and "overflow=" not in self.url:
            service.overflow_mode = OverflowMode.TRUNCATE  # A service such as Discord refuses what is too long for it.
        if len(service) > 1 and service.overflow_mode != OverflowMode.SPLIT:  # One piece is not the whole notice.
            _track_recipients(service)
        return Apprise(service)


def _track_recipients(service: "NotifyBase") -> None:
    """A service asks before each recipient, and tells after. Left to itself, apprise remembers for one call at most."""
    ask, tell = service.is_delivered, service.mark_delivered

    def is_delivered(key: object, per_message: bool = False) -> bool:
        return ask(key, per_message) or digest(repr(key))[:12] in _current.get().reached_before

    def mark_delivered(key: object, per_message: bool = False) -> None:
        tell(key, per_message)
        _current.get().reached.append(digest(repr(key))[:12])

    vars(service).update(is_delivered=is_delivered, mark_delivered=mark_delivered)


@contextmanager
def _off_the_record(attempt: _Try) -> Iterator[_Try]:
    """These libraries log addresses. What they say within this block goes to `attempt`, and to no log."""
    for name in ("apprise", "urllib3.connection", "urllib3.connectionpool"):
        logging.getLogger(name).addFilter(_divert)
    token = _current.set(attempt)
    try:
        yield attempt
    finally:
        _current.reset(token)


def _divert(record: logging.LogRecord) -> bool:
    if attempt := _current.get(None):
        attempt.said.append(record.getMessage())
    return attempt is None
