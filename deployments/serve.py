"""`pulse serve`: two runners, and the loops that keep Prefect in step with the ledger."""

import asyncio
import logging
import os
import signal
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import takewhile
from typing import TypeVar

from prefect.client.orchestration import get_client
from prefect.context import SyncClientContext
from prefect.settings import get_current_settings

from prefect_pulse import blocks
from prefect_pulse.deployments import embedded
from prefect_pulse.deployments.fleet import Fleet
from prefect_pulse.deployments.runners import POLL_SECONDS, StandingRunner, any_run_is_due
from prefect_pulse.errors import PulseError
from prefect_pulse.ledger import activity, leases, serving
from prefect_pulse.policy.redaction import Redactor
from prefect_pulse.settings import home, settings
from prefect_pulse.tasks.announcing import send_events
from prefect_pulse.tasks.liveness import bury_tasks, bury_the_dead
from prefect_pulse.tasks.notify import deliver
from prefect_pulse.tasks.tidying import tidy_up
from prefect_pulse.tasks.timer import sync_timer
from prefect_pulse.wording import one_line, printable
from prefect_pulse.workflow.deployments import ANSWER, REVIEWS, RUN

T = TypeVar("T")
log = logging.getLogger(__name__)


def serve(on_ready: Callable[[], None]) -> None:
    """Runs until SIGTERM or Ctrl-C, then lets the flow runs under way end. It needs a connection to Prefect."""
    # A flow's process starts in this folder, where no flows/ or prefect.toml of the owner's can be picked up.
    os.environ["PULSE_HOME"] = str(home())
    (folder := home() / "runner").mkdir(exist_ok=True)
    os.chdir(folder)
    blocks.register()
    with SyncClientContext.get_or_create():  # One client for every job, since making one costs more than a request.
        asyncio.run(_Service().run(on_ready))


class _Service:
    def __init__(self) -> None:
        # Two, because a runner has five slots and takes the oldest run first: no normal run waits behind reviews.
        self._reviews, self._others = StandingRunner("pulse-reviews"), StandingRunner("pulse-runs")
        self._fleet = Fleet()
        self._delivered: object = None
        self._complaints: dict[str, str] = {}
        self._stopping = asyncio.Event()
        self._api_url = str(get_current_settings().api.url)
        self._is_embedded = any(lease.detail == self._api_url for lease in leases.all_live())
        self._failure: PulseError | None = None

    async def run(self, on_ready: Callable[[], None]) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._stop)
        about = serving.Service(api_url=self._api_url, model=settings().model, variables=list(os.environ))
        runners = asyncio.gather(self._reviews.run(), self._others.run(), self._start_flow_runs())
        await self._take_up_edits()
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
                self._prune: 10 * minute,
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
        return await self._guard(" ".join([job.__name__, *arguments]), asyncio.to_thread(job, *arguments))

    async def _guard(self, name: str, work: Awaitable[T]) -> T | None:
        """No job's failure, and no workflow's, stops another. A failure that lasts is logged once."""
        try:
            result = await work
        except Exception as error:
            complaint = one_line(Redactor()(f"{type(error).__name__}: {error}"), 300)
            if self._complaints.get(name) != complaint:
                log.warning("%s failed, and will be tried again. %s", name, printable(complaint))
            self._complaints[name] = complaint
            return None
        self._complaints.pop(name, None)
        return result

    async def _for_each(self, chosen: Callable[[], list[str]], job: Callable[[str], object]) -> None:
        for workflow_id in takewhile(lambda _: not self._stopping.is_set(), await self._try(chosen) or ()):
            await self._try(job, workflow_id)

    async def _start_flow_runs(self) -> None:
        async with get_client() as client:

            async def poll() -> None:
                reviews, others = self._fleet.to_run(*REVIEWS), self._fleet.to_run(RUN, ANSWER)
                is_due = bool((reviews or others) and await self._guard("polling", any_run_is_due(client)))
                await asyncio.gather(
                    self._guard("polling for runs", self._others.poll(others, is_due)),
                    self._guard("polling for reviews", self._reviews.poll(reviews, is_due)),
                )

            await self._every(POLL_SECONDS, poll)

    async def _relay_events(self) -> None:
        events = await self._try(send_events) or []
        for event in events:
            facts = ", ".join(str(value) for value in event.payload.values() if isinstance(value, str))
            log.info("%s: %s (%s)", event.workflow_id, event.name.removeprefix("pulse."), printable(facts))
        for workflow_id in {event.workflow_id for event in events if event.name == "pulse.pass.requested"}:
            await self._try(sync_timer, workflow_id)

    async def _take_up_edits(self) -> None:
        await self._for_each(self._fleet.edited, self._fleet.take_up)

    async def _send_notices(self) -> None:
        await self._try(self._deliver)

    def _deliver(self) -> None:
        """With no notifier, a notice stays due for an hour. The same ones are looked at again only now and then."""
        stamp = (activity.outbox_stamp(), time.monotonic() // (5 * settings().reconcile_seconds))
        if stamp != self._delivered:
            deliver()
            self._delivered = stamp

    async def _mind_the_server(self) -> None:
        lease = await self._try(leases.live, embedded.SERVER_LEASE)
        if lease or not self._is_embedded:
            return
        if await self._try(embedded.running_server) not in (None, self._api_url):
            self._failure = PulseError("The embedded server came back on another port. Start pulse serve again.")
            self._stop()

    async def _reconcile(self) -> None:
        await self._try(tidy_up)
        await self._try(bury_the_dead)
        await self._try(self._fleet.bury_strays)
        await self._try(bury_tasks)
        await self._for_each(self._fleet.to_reconcile, self._fleet.reconcile)

    async def _do_chores(self) -> None:
        await self._for_each(self._fleet.with_chores, self._fleet.do_chores)

    async def _prune(self) -> None:
        if not self._is_embedded:
            await self._try(self._fleet.prune)
