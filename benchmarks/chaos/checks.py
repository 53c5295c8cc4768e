"""What must hold after every fault. Each check yields what it finds wrong."""

import gzip
import re
import tarfile
import time
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import chain
from pathlib import Path

from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import TaskRunFilter
from sqlmodel import col, update

from benchmarks.chaos.machine import PATIENCE_SECONDS, Broken
from benchmarks.chaos.projects import DRAFT, RECEIPT, shop_code
from benchmarks.chaos.world import World, rows
from prefect_pulse import clock
from prefect_pulse.ledger import decisions, leases, repairs, timer, workflows
from prefect_pulse.ledger.database import engine, writing
from prefect_pulse.ledger.tables import Change, Decision, Feedback, Notice, Pass, Review, Run, StepRun, WorkItem
from prefect_pulse.settings import home
from prefect_pulse.tasks.notify import REPEAT
from prefect_pulse.tasks.prefect_api import flow_runs
from prefect_pulse.workflow.folder import digest

_NOT_PULSES = "prefect"


def settle(world: World) -> None:
    """Waits for Pulse to recover by itself, then looks for lasting harm."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while problem := next(chain.from_iterable(check(world) for check in RECOVERY), None):
        if world.machine.service.poll() is not None:
            raise Broken("pulse serve has exited.")
        if time.monotonic() > deadline:
            raise Broken(problem)
        _skip_the_wait_for_a_retry()
        time.sleep(0.4)
    if harm := [problem for check in HARM for problem in check(world)]:
        raise Broken("\n".join(harm))


def nothing_is_running_in_the_ledger(_: World) -> Iterator[str]:
    states = [(table, {"status": "running"}) for table in (Run, StepRun, Pass, Review)]
    states += [(Decision, {"state": "answered"}), (Decision, {"state": "applying"}), (Change, {"state": "writing"})]
    yield from (f"{table.__name__} {row.id} is left {same}." for table, same in states for row in rows(table, **same))
    held = (lease.name for lease in leases.all_live())
    yield from (
        f"{name} is still held." for name in held if name.startswith(("flow/", "folder/", "review/", "notify/"))
    )


def every_notice_is_out(_: World) -> Iterator[str]:
    yield from (f'The notice "{it.title}" is unsent.' for it in rows(Notice) if it.send_at)


def no_scratch_or_draft_is_left(world: World) -> Iterator[str]:
    places = [world.machine.disks["folder"], *(path for path in home().iterdir() if path.name != _NOT_PULSES)]
    for path in (path for place in places for path in (place, *place.rglob("*"))):
        is_shelf = path.parent.name == "journal" and (path / "files").exists()
        if is_shelf or path.name.startswith((".pulse-", "scratch-")):
            yield f"{path} is left behind."


def nothing_is_running_in_prefect(world: World) -> Iterator[str]:
    if not world.machine.server_is_up():
        yield "The Prefect server is down."
        return
    unfinished = {"type": {"any_": ["SCHEDULED", "PENDING", "RUNNING", "CANCELLING"]}}
    with get_client(sync_client=True) as client:
        for run in flow_runs(client, state=unfinished, expected_start_time={"before_": clock.now()}):
            yield f'The flow run "{run.name}" is left {run.state_name}.'
        for task in client.read_task_runs(task_run_filter=TaskRunFilter.model_validate({"state": unfinished})):
            yield f'The task run "{task.name}" is left {task.state_name}.'


def every_workflow_has_its_timer(_: World) -> Iterator[str]:
    with get_client(sync_client=True) as client:
        upcoming = (it for it in flow_runs(client, state={"type": {"any_": ["SCHEDULED"]}}) if it.auto_scheduled)
        booked = {(run.parameters["workflow"], run.expected_start_time) for run in upcoming}
    for row in workflows.registered():
        at = row.chosen_at and timer.next_pulse(row.id, workflows.pulse_block(row.id).schedule).at
        if (row.id, at) not in booked:
            yield f"{row.id} has no pass scheduled for {at}."


def nothing_acknowledged_is_lost(world: World) -> Iterator[str]:
    answers = {it.ref: it.answer for it in rows(Decision)}
    lost = {
        "decision": world.model.decisions - answers.keys(),
        "answer": world.answers.items() - answers.items(),
        "item": world.model.items - {(it.ref, it.title) for it in rows(WorkItem)},
        "note": world.model.notes - {it.note for it in rows(Review)},
        "feedback": set(world.feedback) - {it.text for it in rows(Feedback)},
        "keep or undo": world.repair_states.items() - {(it, repairs.get(it).state) for it in world.repair_states},
    }
    yield from (f"The {kind} {it} is lost." for kind, those in lost.items() for it in those)


def what_is_said_of_a_letter_is_true(world: World) -> Iterator[str]:
    for decision in (decisions.get(ref) for ref, option in world.answers.items() if option == "approve"):
        letter = re.findall(r"> (Letter \d+)", "\n".join(decision.question.shown))[0]
        if decision.state == "applied" and not world.outside.sent[letter]:
            yield f"{decision.ref} is applied, but {letter} never arrived."
        is_last = decisions.last_with("news", decision.key).id == decision.id
        if is_last and decision.state == "unapplied" and world.outside.sent[letter] and "may" not in decision.outcome:
            yield f"{letter} has arrived, but {decision.ref} says: {decision.outcome}"


def nothing_is_sent_twice(world: World) -> Iterator[str]:
    """A notice may come again, if it says so."""
    yield from (f'"{text}" was sent {times} times.' for text, times in world.outside.sent.items() if times > 1)
    posted = Counter(title for _, title in world.posted)
    arrived = Counter(title.partition(": ")[2] for title, body in world.outside.notices if REPEAT not in body)
    for title, times in arrived.items():
        if times > max(posted[title], 1):
            yield f'The notice "{title}" came {times} times, with no word of a repeat.'


def the_owner_has_heard_of_every_decision(world: World) -> Iterator[str]:
    heard = "\n".join(chain.from_iterable(world.outside.notices))
    for decision in (*rows(Decision, state="open"), *rows(Decision, state="unapplied")):
        words = f"answer {decision.ref} " if decision.state == "open" else f"answer to {decision.ref} is not applied"
        if words not in heard:
            yield f"The owner was never told that {decision.ref} is {decision.state}."


def no_file_is_half_written(world: World) -> Iterator[str]:
    for name in (name for name in (DRAFT, RECEIPT) if "Letter" in (world.news.folder / name).read_text()):
        yield f"{name} was not put back after a letter stood in."
    for file in world.news.folder.glob("pulse/work/Letter-*.md"):
        if file.read_text() != f"{file.stem.replace('-', ' ')}\n":
            yield f"{file} is not whole."
    for shop in world.shops:
        code = shop_code(shop.id, is_mended=repairs.last_with(shop.id, state="written") is not None)
        if {name: (shop.folder / name).read_text() for name in code} != code:
            yield f"The files of {shop.id} are not as the ledger says."
    for version in world.machine.disks["journal"].glob("??/*"):
        if digest(version.read_bytes()) != version.name:
            yield f"{version} is not whole."
    yield from (f"{it} is unreadable." for it in world.machine.disks["backups"].glob("*/*") if not _is_readable(it))


def the_ledger_is_sound(_: World) -> Iterator[str]:
    with engine().connect() as connection:
        yield from (it for it in connection.exec_driver_sql("PRAGMA integrity_check").scalars() if it != "ok")


@cache
def _is_readable(archive: Path) -> bool:
    with suppress(OSError, EOFError, zlib.error, tarfile.TarError), gzip.open(archive) as packed:
        with tarfile.open(fileobj=packed, mode="r|") as tar:
            names = tar.getnames()
        packed.read()  # The checksum is at the very end.
        return "folder/workflow.json" in names
    return False


def _skip_the_wait_for_a_retry() -> None:
    if any(it.attempts and it.send_at and it.send_at > clock.now() for it in rows(Notice)):
        with writing() as session:
            session.exec(update(Notice).where(col(Notice.send_at) > clock.now()).values(send_at=clock.now()))


RECOVERY = (
    nothing_is_running_in_the_ledger,
    every_notice_is_out,
    no_scratch_or_draft_is_left,
    nothing_is_running_in_prefect,
    every_workflow_has_its_timer,
)
HARM = (
    nothing_acknowledged_is_lost,
    what_is_said_of_a_letter_is_true,
    nothing_is_sent_twice,
    the_owner_has_heard_of_every_decision,
    no_file_is_half_written,
    the_ledger_is_sound,
)
