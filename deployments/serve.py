"""`pulse serve`: two runners, and the loops that keep Prefect in step with the ledger."""

import asyncio
import logging
import os
import signal
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import TypeVar

from prefect.settings import get_current_settings

from prefect_pulse import blocks
from prefect_pulse.deployments import embedded
from prefect_pulse.deployments.reconcile import look_after, reconcile, register
from prefect_pulse.deployments.runners import StandingRunner
from prefect_pulse.errors import PulseError
from prefect_pulse.ledger import leases, serving, workflows
from prefect_pulse.policy.redaction import Redactor
from prefect_pulse.settings import home, settings
from prefect_pulse.tasks.announcing import send_events
from prefect_pulse.tasks.liveness import bury_the_dead
from prefect_pulse.tasks.notify import deliver
from prefect_pulse.tasks.timer import sync_timer
from prefect_pulse.wording import one_line, printable
from prefect_pulse.workflow.deployments import FIX, PASS
from prefect_pulse.workflow.folder import CONFIG, PLAN

T = TypeVar("T")
log = logging.getLogger(__name__)


def serve(on_ready: Callable[[], None]) -> None:
    """Runs until SIGTERM or Ctrl-C, then lets the flow runs under way end. It needs a connection to Prefect."""
    # A flow's process starts in this folder, where no flows/ or prefect.toml of the owner's can be picked up.
    os.environ["PULSE_HOME"] = str(home())
    (folder := home() / "runner").mkdir(exist_ok=True)
    os.chdir(folder)
    blocks.register()
    asyncio.run(_Service().run(on_ready))


class _Service:
    def __init__(self) -> None:
        # Two, because a runner has five slots and takes the oldest run first: no normal run waits behind reviews.
        self._reviews, self._others = StandingRunner("pulse-reviews"), StandingRunner("pulse-runs")
        self._stamps: dict[str, object] = {}
        self._complaints: dict[str, str] = {}
        self._stopping = asyncio.Event()
        self._api_url = str(get_current_settings().api.url)
        self._is_embedded = any(lease.detail == self._api_url for lease in leases.all_live())
        self._failure: PulseError | None = None

    async def run(self, on_ready: Callable[[], None]) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._stop)
        about = serving.Service(api_url=self._api_url, model=settings().model, variables=list(os.environ))
        await self._take_up_edits()
        runners = asyncio.gather(self._reviews.run(), self._others.run())
        with leases.held(leases.own_lease(serving.PURPOSE), detail=about.model_dump_json()):
            on_ready()
            minute = settings().reconcile_seconds
            loops = {
                self._relay_events: 0.25,
                self._take_up_edits: 2,
                self._send_notices: 2,
                self._mind_the_server: 2,
                self._reconcile: minute,
                self._do_chores: minute,
            }
            await asyncio.gather(*(self._every(seconds, job) for job, seconds in loops.items()))
        await runners
        await self._relay_events()
        if self._failure:
            raise self._failure

    def _stop(self) -> None:
        if self._stopping.is_set():
            raise KeyboardInterrupt
        log.info("Stopping once the runs under way have ended. Press Ctrl-C again to cut them off.")
        self._stopping.set()
        self._reviews.drain()
        self._others.drain()

    async def _every(self, seconds: float, job: Callable[[], Awaitable[None]]) -> None:
        while not self._stopping.is_set():
            await job()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), seconds)

    async def _try(self, job: Callable[..., T], *arguments: str) -> T | None:
        """No job's failure, and no workflow's, stops another. A failure that lasts is logged once."""
        name = " ".join([job.__name__, *arguments])
        try:
            result = await asyncio.to_thread(job, *arguments)
        except Exception as error:
            complaint = one_line(Redactor()(f"{type(error).__name__}: {error}"), 300)
            if self._complaints.get(name) != complaint:
                log.warning("%s failed, and will be tried again. %s", name, printable(complaint))
            self._complaints[name] = complaint
            return None
        self._complaints.pop(name, None)
        return result

    async def _workflows(self) -> list[str]:
        return [row.id for row in await self._try(workflows.registered) or ()]

    async def _register(self, workflow_ids: Iterable[str]) -> None:
        for workflow_id in workflow_ids:
            for flow, deployment_id in (await self._try(register, workflow_id) or {}).items():
                await (self._reviews if flow in (PASS, FIX) else self._others).add(deployment_id, workflow_id)

    async def _relay_events(self) -> None:
        events = await self._try(send_events) or []
        for event in events:
            facts = ", ".join(str(value) for value in event.payload.values() if isinstance(value, str))
            log.info("%s: %s (%s)", event.workflow_id, event.name.removeprefix("pulse."), printable(facts))
        for workflow_id in {event.workflow_id for event in events if event.name == "pulse.pass.requested"}:
            await self._try(sync_timer, workflow_id)

    async def _take_up_edits(self) -> None:
        stamps = await self._try(_file_stamps) or self._stamps
        edited = [workflow_id for workflow_id, stamp in stamps.items() if self._stamps.get(workflow_id) != stamp]
        self._stamps = stamps
        await self._register(edited)

    async def _send_notices(self) -> None:
        await self._try(deliver)

    async def _mind_the_server(self) -> None:
        lease = await self._try(leases.live, embedded.SERVER_LEASE)
        if lease or not self._is_embedded:
            return
        if await self._try(embedded.running_server) not in (None, self._api_url):
            self._failure = PulseError("The embedded server came back on another port. Start pulse serve again.")
            self._stop()

    async def _reconcile(self) -> None:
        await self._try(bury_the_dead)
        for workflow_id in takewhile(lambda _: not self._stopping.is_set(), await self._workflows()):
            await self._register([workflow_id])
            await self._try(reconcile, workflow_id)

    async def _do_chores(self) -> None:
        for workflow_id in takewhile(lambda _: not self._stopping.is_set(), await self._workflows()):
            await self._try(look_after, workflow_id)


def _file_stamps() -> dict[str, object]:
    def stamp(path: Path) -> int | None:
        return path.stat().st_ctime_ns if os.access(path, os.R_OK) else None

    return {
        row.id: [row.folder, *(stamp(Path(row.folder, name)) for name in (CONFIG, PLAN))]
        for row in workflows.registered()
    }
