"""Work that goes on after the request that asked for it has been answered."""

import logging
from collections.abc import Callable
from concurrent import futures
from contextvars import copy_context
from threading import Lock, Thread

from prefect_pulse.policy.redaction import Redactor
from prefect_pulse.wording import one_line, printable

_latest: dict[str, futures.Future[None]] = {}
_turn = Lock()


def start(name: str, work: Callable[[], object]) -> bool:
    """False if work of that name is under way already. The thread gets the caller's Prefect settings."""
    with _turn:
        if is_under_way(name):
            return False
        _latest[name] = futures.Future()
    # Not a pool's thread, which a second Ctrl-C could not cut off.
    Thread(target=copy_context().run, args=(_do, name, work), daemon=True).start()
    return True


def is_under_way(name: str) -> bool:
    return name in _latest and not _latest[name].done()


def finish() -> None:
    futures.wait(list(_latest.values()))
    _latest.clear()


def _do(name: str, work: Callable[[], object]) -> None:
    try:
        work()
    except Exception as error:
        logging.getLogger(__name__).warning("%s: %s", name, printable(one_line(Redactor()(str(error)), 300)))
    finally:
        _latest[name].set_result(None)
