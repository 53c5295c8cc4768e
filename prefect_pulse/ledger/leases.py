"""Leases give "one at a time" across commands and processes. Each has a holder, a heartbeat and an expiry."""

import logging
import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from datetime import timedelta
from functools import cache
from hashlib import sha256
from pathlib import Path
from uuid import uuid4

from sqlmodel import col, delete, select, update

from prefect_pulse import clock
from prefect_pulse.ledger.database import Unavailable, is_shared, reading, writing
from prefect_pulse.ledger.tables import Lease

LIFETIME = timedelta(minutes=3)
HEARTBEAT_SECONDS = 20
POLL_SECONDS = 0.1

_holders: ContextVar[frozenset[str]] = ContextVar("holders", default=frozenset())


def review_lease(workflow_id: str) -> str:
    """Held for a whole pass."""
    return f"review/{workflow_id}"


def folder_lease(workflow_id: str) -> str:
    """Held for one route or one write, and never while Pulse's model thinks."""
    return f"folder/{workflow_id}"


def deploy_lease(workflow_id: str) -> str:
    """Held while its deployments are registered, moved or deleted."""
    return f"deploy/{workflow_id}"


def own_lease(purpose: str) -> str:
    """One that nobody else asks for. It only shows that its holder is alive."""
    return f"{purpose}/{uuid4().hex}"


@contextmanager
def held(name: str, waiting: str | None = None, detail: str = "") -> Iterator[str]:
    """Waits for the lease, and gives its holder's token."""
    holder = acquire(name, detail)
    if holder is None and waiting:
        logging.getLogger(__name__).info(waiting)
    while holder is None:
        time.sleep(POLL_SECONDS)
        holder = None if live(name) else acquire(name, detail)
    _holders.set(_holders.get() | {holder})
    try:
        with kept(holder):
            yield holder
    finally:
        _holders.set(_holders.get() - {holder})


def any_lost() -> bool:
    """Whether another machine has taken over a lease that the caller is inside, while this one was cut off."""
    if not (is_shared() and (holders := _holders.get())):
        return False
    with reading() as session:
        return not holders <= set(session.exec(select(Lease.holder).where(col(Lease.holder).in_(holders))))


def this_machine() -> str:
    """Machines and containers may share a host name, and yet not see each other's processes."""
    return f"{socket.gethostname()} {_process_table()}" if is_shared() else socket.gethostname()


def stays_held(name: str, seconds: float = 5) -> bool:
    """For a scheduled run, which must not sit in a runner's slot behind a long one. Reconcile starts it later."""
    deadline = time.monotonic() + seconds
    while (lease := live(name)) and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
    return lease is not None


def acquire(name: str, detail: str = "") -> str | None:
    with writing() as session:
        if earlier := session.get(Lease, name):
            if is_live(earlier):
                return None
            session.delete(earlier)
            session.flush()
        holder, expiry = uuid4().hex, clock.now() + LIFETIME
        host, pid = this_machine(), os.getpid()
        session.add(Lease(name=name, holder=holder, host=host, pid=pid, expires_at=expiry, detail=detail))
    return holder


@contextmanager
def kept(holder: str) -> Iterator[None]:
    """Renews a lease until the block ends, then releases it."""
    ended = threading.Event()
    heartbeat = threading.Thread(target=_beat, args=(holder, ended), daemon=True)
    heartbeat.start()
    try:
        yield
    finally:
        ended.set()
        heartbeat.join()
        try:
            release(holder)
        except Unavailable:  # Left as it is, the lease would last as long as this process.
            threading.Thread(target=_release_later, args=(holder,), daemon=True).start()


def release(holder: str) -> None:
    with writing() as session:
        session.exec(delete(Lease).where(col(Lease.holder) == holder))


def release_if_dead(name: str) -> None:
    """One that had expired may have been renewed since, as they all are when a database comes back."""
    with writing() as session:
        if (lease := session.get(Lease, name)) and not is_live(lease):
            session.delete(lease)


def all_live() -> list[Lease]:
    with reading() as session:
        return [lease for lease in session.exec(select(Lease)) if is_live(lease)]


def all_dead() -> list[Lease]:
    with reading() as session:
        return [lease for lease in session.exec(select(Lease)) if not is_live(lease)]


def live(name: str) -> Lease | None:
    with reading() as session:
        lease = session.get(Lease, name)
    return lease if lease and is_live(lease) else None


def _beat(holder: str, ended: threading.Event) -> None:
    while not ended.wait(HEARTBEAT_SECONDS):
        try:
            with writing() as session:
                renewal = update(Lease).where(col(Lease.holder) == holder)
                session.exec(renewal.values(expires_at=clock.now() + LIFETIME))
        except Unavailable as error:
            logging.getLogger(__name__).warning("A lease was not renewed, and will be tried again. %s", error)


def _release_later(holder: str) -> None:
    while True:
        time.sleep(HEARTBEAT_SECONDS)
        with suppress(Unavailable):
            return release(holder)


@cache
def _process_table() -> str:
    """On Linux, the machine's id and the namespace in which this process's number means something."""
    machine, namespace = Path("/etc/machine-id"), Path("/proc/self/ns/pid")
    marks = [machine.exists() and machine.read_text(), namespace.exists() and namespace.stat().st_ino]
    return sha256(repr(marks).encode()).hexdigest()[:8]


def is_live(lease: Lease) -> bool:
    """On the holder's own machine the process itself is asked, so a kill frees it and a laptop's sleep does not."""
    if lease.host not in (this_machine(), socket.gethostname()):
        return lease.expires_at > clock.now()
    if lease.pid == os.getpid() and lease.expires_at > clock.now():
        return True
    import psutil

    try:
        process = psutil.Process(lease.pid)
        # A process that is younger than the last heartbeat has only inherited the number.
        is_same = process.create_time() <= (lease.expires_at - LIFETIME).timestamp() + HEARTBEAT_SECONDS
        return process.status() != psutil.STATUS_ZOMBIE and (is_same or lease.expires_at > clock.now())
    except psutil.Error:
        return False
