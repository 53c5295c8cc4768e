"""Leases give "one at a time" across commands and processes. Each has a holder, a heartbeat and an expiry."""

import logging
import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from uuid import uuid4

from sqlalchemy.exc import OperationalError
from sqlmodel import col, delete, select, update

from prefect_pulse import clock
from prefect_pulse.ledger.database import reading, writing
from prefect_pulse.ledger.tables import Lease

LIFETIME = timedelta(minutes=3)
HEARTBEAT_SECONDS = 20
POLL_SECONDS = 0.1


def review_lease(workflow_id: str) -> str:
    """Held for a whole pass."""
    return f"review/{workflow_id}"


def folder_lease(workflow_id: str) -> str:
    """Held for one route or one write, and never while Pulse's model thinks."""
    return f"folder/{workflow_id}"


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
    with kept(holder):
        yield holder


def stays_held(name: str, seconds: float = 5) -> bool:
    """For a scheduled run, which must not sit in a runner's slot behind a long one. Reconcile starts it later."""
    deadline = time.monotonic() + seconds
    while (lease := live(name)) and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
    return lease is not None


def acquire(name: str, detail: str = "") -> str | None:
    with writing() as session:
        if earlier := session.get(Lease, name):
            if _is_live(earlier):
                return None
            session.delete(earlier)
            session.flush()
        holder, expiry = uuid4().hex, clock.now() + LIFETIME
        host, pid = socket.gethostname(), os.getpid()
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
        release(holder)


def release(holder: str) -> None:
    with writing() as session:
        session.exec(delete(Lease).where(col(Lease.holder) == holder))


def all_live() -> list[Lease]:
    with reading() as session:
        return [lease for lease in session.exec(select(Lease)) if _is_live(lease)]


def all_dead() -> list[Lease]:
    with reading() as session:
        return [lease for lease in session.exec(select(Lease)) if not _is_live(lease)]


def live(name: str) -> Lease | None:
    with reading() as session:
        lease = session.get(Lease, name)
    return lease if lease and _is_live(lease) else None


def _beat(holder: str, ended: threading.Event) -> None:
    while not ended.wait(HEARTBEAT_SECONDS):
        try:
            with writing() as session:
                renewal = update(Lease).where(col(Lease.holder) == holder)
                session.exec(renewal.values(expires_at=clock.now() + LIFETIME))
        except OperationalError as error:
            logging.getLogger(__name__).warning("A lease was not renewed, and will be tried again: %s", error.orig)


def _is_live(lease: Lease) -> bool:
    """On the holder's own machine the process itself is asked, so a kill frees it and a laptop's sleep does not."""
    if lease.host != socket.gethostname():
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
