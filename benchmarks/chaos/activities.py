"""The work that faults are aimed at. Each piece holds a lease while it is under way, and has moments to aim for."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from benchmarks.chaos import projects
from benchmarks.chaos.checks import settle
from benchmarks.chaos.machine import Broken, until
from benchmarks.chaos.outside import MODEL, NOTIFIER, POST_OFFICE
from benchmarks.chaos.world import World, last_id, rows
from prefect_pulse.ledger import decisions, leases, marks, outbox, repairs
from prefect_pulse.ledger.columns import Row
from prefect_pulse.ledger.tables import Audit, Change, Decision, Pass, Repair, Run, StepRun, WorkItem
from prefect_pulse.settings import home

Moment = Callable[[], object]
MOST_TRIES = 3


@dataclass
class Work:
    start: Callable[[], object]
    lease: str
    moments: dict[str, Moment]
    """The first shows that it has begun, and stays true."""
    longest_delay: float = 0.25
    end: Callable[[], bool] = lambda: True
    """Waits for a command, and says whether it went well."""

    @property
    def is_brief(self) -> bool:
        return self.longest_delay < 0.01

    def is_under_way(self) -> bool:
        return leases.live(self.lease) is not None

    def has_begun(self) -> object:
        return next(iter(self.moments.values()))()


def undisturbed(world: World, work: Work) -> None:
    work.start()
    until("the work to begin", work.has_begun)
    work.end()
    settle(world)


def a_pass(world: World) -> Work:
    text = f"Please write Letter {len(world.feedback) + 1}."
    world.post("workflows/news/feedback", text=text)
    world.feedback.append(text)
    moments = {
        "its start": _new(Pass, workflow_id="news", kind="pass"),
        "a request to the model": _request(world, MODEL),
        "a write": _new(Change),
        "a new item": _new(WorkItem),
        "a result": _new(Audit),
    }
    return Work(lambda: world.post("workflows/news/passes"), leases.review_lease("news"), moments)


def an_answer(world: World) -> Work:
    decision = _prepared(world, lambda: _letter_to_approve(world), a_pass)
    moments = {
        "its start": lambda: decisions.get(decision.ref).state != "answered",
        "the stand-in": _new(Change),
        "the step": _new(StepRun),
        "the send": _request(world, POST_OFFICE),
        "the run's end": _new(Run, status="ok"),
    }
    return Work(lambda: _answer(world, decision, "approve"), leases.folder_lease("news"), moments, 0.05)


def a_run(world: World) -> Work:
    moments = {
        "its start": _new(Run, workflow_id="news"),
        "a step's end": _new(StepRun, status="ok"),
        "the send": _request(world, POST_OFFICE),
    }
    return Work(lambda: world.start_run(world.news), leases.folder_lease("news"), moments, 0.1)


def a_repair(world: World) -> Work:
    """A run fails, and its fix run starts by itself. Each has a new shop, since fix runs are three hours apart."""
    world.shops.append(shop := projects.shop(world.machine.disks["folder"], len(world.shops) + 1))
    moments = {
        "its start": _new(Pass, workflow_id=shop.id),
        "a request to the model": _request(world, MODEL),
        "a trial": lambda: len(list(home().glob("scratch-*"))) > 1,
        "the proof": _new(Repair),
    }
    return Work(lambda: world.start_run(shop), leases.review_lease(shop.id), moments)


def a_keep(world: World) -> Work:
    return _command(world, "keep", _prepared(world, lambda: _repair(world, "in_force"), _another_try), "written")


def an_undo(world: World) -> Work:
    return _command(world, "undo", _prepared(world, lambda: _repair(world, "written"), a_keep), "undone")


def a_backup(world: World) -> Work:
    marks.keep_only("store", "backup/", [])  # As if a day had passed.
    moments = {"its start": lambda: marks.under("store", "backup/")}
    return Work(lambda: world.start_run(world.store), "backup/store", moments, 0.2)


def a_notice(world: World) -> Work:
    title = f"Notice {len(world.outside.notices)}"
    moments = {"the send": _request(world, NOTIFIER)}
    return Work(lambda: outbox.post("store", title, title), "notify/store", moments, 0.2)


def _new(table: type[Row], **same: str) -> Moment:
    before = last_id(table)
    return lambda: rows(table, before, **same)


def _request(world: World, party: str) -> Moment:
    before = world.outside.requests[party]
    return lambda: world.outside.requests[party] > before


def _prepared(world: World, find: Callable[[], Row | None], make: Callable[[World], Work]) -> Row:
    """What the last fault cut off must go through when it is tried again."""
    for _ in range(MOST_TRIES):
        if found := find():
            return found
        undisturbed(world, make(world))
    raise Broken(f"With no fault, {make.__name__} still comes to nothing.")


def _letter_to_approve(world: World) -> Decision | None:
    """The owner looks whether a letter has arrived only if Pulse warns that it may have."""
    for decision in decisions.in_state("news", "open"):
        if letter := re.search(r"> (Letter \d+)", "\n".join(decision.question.shown)):
            if not ("may or may not" in decision.question.body and world.outside.sent[letter[1]]):
                return decision
            _answer(world, decision, "reject")
            settle(world)
    return None


def _answer(world: World, decision: Decision, option: str) -> None:
    world.post(f"decisions/{decision.ref}/answer", option=option)
    world.answers[decision.ref] = option


def _repair(world: World, state: str) -> Repair | None:
    return repairs.last_with(world.shops[-1].id, state=state)


def _another_try(world: World) -> Work:
    shop = world.shops[-1].id
    moments = {"its start": _new(Pass, workflow_id=shop)}
    return Work(lambda: world.post(f"workflows/{shop}/passes", module="technical"), leases.review_lease(shop), moments)


def _command(world: World, verb: str, repair: Repair, state: str) -> Work:
    lease, started = leases.folder_lease(repair.workflow_id), []

    def start() -> None:
        world.repair_states.pop(repair.ref, None)
        started.append(world.machine.command(verb, repair.ref))

    def end() -> bool:
        if went_well := started[0].wait() == 0:
            world.repair_states[repair.ref] = state
        return went_well

    moments = {"its start": lambda: leases.live(lease) or started[0].poll() is not None, "the write": _new(Change)}
    return Work(start, lease, moments, 0.004, end)
