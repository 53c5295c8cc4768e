"""One seeded series of faults, and its table. It runs inside the namespaces that the package's command makes."""

import os
import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from prefect.settings import temporary_settings

from benchmarks.chaos import activities
from benchmarks.chaos.checks import settle
from benchmarks.chaos.faults import FAULTS
from benchmarks.chaos.machine import Broken
from benchmarks.chaos.world import World
from benchmarks.timing import clean_home
from prefect_pulse.deployments import embedded
from prefect_pulse.ledger import leases
from prefect_pulse.settings import home
from prefect_pulse.tasks.notify import REPEAT

_IN_A_FLOW = ("kill the flow", "kill the runner", "kill the Prefect", "kill pulse", "kill everything", "full ledger")
_IN_A_COMMAND = ("kill the command", "full ledger", "full folder")
ACTIVITIES = {
    "pass": (activities.a_pass, (*_IN_A_FLOW, "full journal", "full folder", "model")),
    "answer": (activities.an_answer, (*_IN_A_FLOW, "full journal", "full folder")),
    "run": (activities.a_run, (*_IN_A_FLOW, "full folder")),
    "repair": (activities.a_repair, (*_IN_A_FLOW, "full journal", "full folder", "model")),
    "keep": (activities.a_keep, (*_IN_A_COMMAND, "full journal")),
    "undo": (activities.an_undo, _IN_A_COMMAND),
    "backup": (activities.a_backup, (*_IN_A_FLOW, "full backups")),
    "notice": (activities.a_notice, ("kill pulse", "kill everything", "full ledger", "notifier")),
}
"""Each with the faults that can touch it, by how their names start."""
STORIES = [("pass", "answer"), ("pass", "answer"), ("repair", "keep", "undo"), ("backup",), ("run",), ("notice",)]
_TIMES_AS_OFTEN = {"kill the flow": 3, "kill the command": 2, "full ledger": 2}


class Strike(NamedTuple):
    activity: str
    fault: str
    landed_at: str | None


def plan(seed: int) -> Iterator[tuple[str, str]]:
    """Each activity gets one of the faults that have been used least, so that even a short series is varied."""
    dice, used = random.Random(seed), Counter[str]()
    while True:
        for activity in (activity for story in dice.sample(STORIES, len(STORIES)) for activity in story):
            fitting = [name for name in FAULTS if name.startswith(ACTIVITIES[activity][1])]
            fault = min(fitting, key=lambda name: (used[name] + dice.random()) / _TIMES_AS_OFTEN.get(name, 1))
            used[fault] += 1
            yield activity, fault


def endure(world: World, faults: int, seed: int) -> Iterator[Strike]:
    """Until so many have landed inside their work."""
    settle(world)
    for number, (activity, fault) in enumerate(plan(seed), 1):
        work, started = ACTIVITIES[activity][0](world), time.monotonic()
        world.machine.note(heading := f"{number}. {activity}: {fault}")
        print(heading, end="", file=sys.stderr, flush=True)
        landed_at = FAULTS[fault](world, work, random.Random(f"{seed} {number}"))
        print(f", at {landed_at}" if landed_at else ", missed", end="", file=sys.stderr, flush=True)
        work.end()
        settle(world)
        print(f" ({time.monotonic() - started:.0f} s)", file=sys.stderr)
        yield Strike(activity, fault, landed_at)
        if (faults := faults - bool(landed_at)) <= 0:
            return


def report(strikes: list[Strike], world: World) -> None:
    def cell(activity: str | None, fault: str | None) -> str:
        these = [it for it in strikes if activity in (None, it.activity) and fault in (None, it.fault)]
        return f"{sum(bool(it.landed_at) for it in these)}/{len(these)}" if these else ""

    print(f"| landed/aimed | {' | '.join(ACTIVITIES)} | all |\n|---|{'--:|' * (len(ACTIVITIES) + 1)}")
    for fault in (*FAULTS, None):
        print(f"| {fault or 'all'} | {' | '.join(cell(activity, fault) for activity in (*ACTIVITIES, None))} |")
    model, outside = world.model, world.outside
    counts = {
        "decisions": len(model.decisions),
        "answers": len(world.answers),
        "items": len(model.items),
        "notes": len(model.notes),
        "sends": outside.sent.total(),
        "notices": len(outside.notices),
        "of them marked as possible repeats": sum(REPEAT in body for _, body in outside.notices),
    }
    print(f"\nEvery check held, over {', '.join(f'{number} {noun}' for noun, number in counts.items())}.")


def main(faults: int, seed: int) -> str | None:
    evidence = Path(tempfile.gettempdir())
    with clean_home() as root:
        os.environ["TMPDIR"] = str(root)
        world = World(root, evidence / "serve.log")
        try:
            world.machine.start_service()
            url = leases.live(embedded.SERVER_LEASE).detail
            with temporary_settings({"api.url": url, "api.auth_string": embedded.credentials()}):
                report(list(endure(world, faults, seed)), world)
        except Broken as broken:
            return f"\n{broken}"
        finally:
            for file in home().glob("ledger.db*"):
                shutil.copy(file, evidence)
    return None


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
