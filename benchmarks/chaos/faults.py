"""The faults. Each starts a piece of work, strikes, and says where it landed, or None if the work was over by then."""

import random
import time
from collections.abc import Callable
from functools import partial
from typing import get_args

import psutil

from benchmarks.chaos.activities import Work
from benchmarks.chaos.machine import holder_of, kill, until
from benchmarks.chaos.outside import MODEL, NOTIFIER, Misbehaviour
from benchmarks.chaos.projects import STORE_BYTES
from benchmarks.chaos.world import World

Fault = Callable[[World, Work, random.Random], str | None]
Victims = Callable[[World, Work], list[psutil.Process]]

FULL_FOR_SECONDS = 4
_LOOK_EVERY = 0.002
_BACKUP_PAGES = STORE_BYTES // 4096


def _aim(work: Work, dice: random.Random) -> str:
    """Moments come from the ledger and not from a clock, so they are the same on a slow machine."""
    name, delay = dice.choice(list(work.moments)), dice.uniform(0, work.longest_delay)
    every = max(_LOOK_EVERY, work.longest_delay / 10)
    work.start()
    until("the work to begin", work.has_begun, every)
    until(name, lambda: work.moments[name]() or not work.is_under_way(), every)
    time.sleep(delay)
    return name


def _kill(victims: Victims, world: World, work: Work, dice: random.Random) -> str | None:
    moment = _aim(work, dice)
    doomed = victims(world, work)
    landed = work.is_under_way()
    kill(doomed)
    if any(process.pid == world.machine.service.pid for process in doomed):
        world.machine.service.wait()
        world.machine.start_service()
    return moment if landed else None


def _fill(disk: str, world: World, work: Work, dice: random.Random) -> str | None:
    """Filling takes a moment, so for work that is over sooner, the disk is full or nearly so before it starts."""
    pages_left = dice.randrange(_BACKUP_PAGES if disk == "backups" else 3)
    if work.is_brief:
        with world.machine.filled(disk, pages_left):
            work.start()
            return None if work.end() else "the write"
    is_early = disk == "backups" or (disk != "ledger" and dice.random() < 0.5)
    moment = "its start" if is_early else _aim(work, dice)
    with world.machine.filled(disk, pages_left):
        if is_early:
            work.start()
            until("the work to begin", work.has_begun, _LOOK_EVERY * 10)
        landed, deadline = work.is_under_way(), time.monotonic() + FULL_FOR_SECONDS
        until("the work to end", lambda: not work.is_under_way() or time.monotonic() > deadline)
    return moment if landed else None


def _misbehave(party: str, how: Misbehaviour, world: World, work: Work, dice: random.Random) -> str | None:
    """The model may do so at its second request, when its first reply has been acted on."""
    spared = dice.randrange(2) if party == MODEL else 0
    (mischief := world.outside.mischief[party]).extend([*[None] * spared, how])
    work.start()
    until("the work to begin", work.has_begun)
    until("the work to end", lambda: not work.is_under_way())
    landed = not mischief
    mischief.clear()
    return f"request {spared + 1}" if landed else None


def _service(world: World) -> list[psutil.Process]:
    return [psutil.Process(world.machine.service.pid)]


_VICTIMS: dict[str, Victims] = {
    "the flow": lambda _, work: holder_of(work.lease),
    "the command": lambda _, work: holder_of(work.lease),
    "the runner's processes": lambda world, _: world.machine.runners(),
    "the Prefect server": lambda world, _: world.machine.server(),
    "pulse serve": lambda world, _: _service(world),
    "everything": lambda world, _: [*_service(world), *world.machine.runners(), *world.machine.server()],
}

FAULTS: dict[str, Fault] = {
    **{f"kill {name}": partial(_kill, victims) for name, victims in _VICTIMS.items()},
    **{f"full {disk}": partial(_fill, disk) for disk in ("ledger", "journal", "folder", "backups")},
    **{f"{it} {how}": partial(_misbehave, it, how) for it in (MODEL, NOTIFIER) for how in get_args(Misbehaviour)},
}
