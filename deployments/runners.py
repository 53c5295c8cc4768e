"""Prefect's own runners, kept running."""

import asyncio
import logging
import os
import sys
import time
from uuid import UUID

import anyio
from anyio.abc import Process, TaskStatus
from prefect.client.orchestration import PrefectClient
from prefect.client.schemas import FlowRun
from prefect.client.schemas.filters import FlowRunFilter
from prefect.runner import Runner
from prefect.runner._process_manager import ProcessHandle
from prefect.settings import get_current_settings

from prefect_pulse import clock
from prefect_pulse.tasks.prefect_api import PAGE, PULSE_FLOWS

POLL_SECONDS = 1
RESTART_SECONDS = 5
READY_SECONDS = 40
"""Prefect shows a deployment as Not ready when nothing has polled it for a minute."""


async def any_run_is_due(client: PrefectClient) -> bool:
    """A runner's own poll writes to each of its deployments. This question costs the same however many there are."""
    due = {"state": {"type": {"any_": ["SCHEDULED"]}}, "next_scheduled_start_time": {"before_": clock.now()}}
    return await client.count_flow_runs(flow_filter=PULSE_FLOWS, flow_run_filter=FlowRunFilter.model_validate(due)) > 0


class _WarmStarter:
    """Hands a flow run to a process that has done its imports already, which saves over a second."""

    def __init__(self) -> None:
        self._spare: Process | None = None
        self._preparing = anyio.Lock()

    async def prepare(self) -> Process:
        async with self._preparing:
            if self._spare is None or self._spare.returncode is not None:
                variables = os.environ | get_current_settings().to_environment_variables(exclude_unset=True)
                command = [sys.executable, "-W", "ignore::RuntimeWarning", "-m", "prefect_pulse.deployments.spare"]
                # In a session of its own, so that Ctrl-C on the service does not cut a run off.
                self._spare = await anyio.open_process(
                    command, env=variables, stdout=None, stderr=None, start_new_session=True
                )
            return self._spare

    async def start(
        self, flow_run: FlowRun, task_status: TaskStatus[ProcessHandle] = anyio.TASK_STATUS_IGNORED
    ) -> None:
        process, self._spare = await self.prepare(), None
        assert process.stdin
        async with process:
            await process.stdin.send(f"{flow_run.id}\n".encode())
            task_status.started(ProcessHandle(process))
            await process.wait()


class StandingRunner:
    """A runner that takes new deployments as they come, outlasts its server, and stops without cutting a run off."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._polled: set[UUID] = set()
        self._runner: Runner | None = None
        self._starter = _WarmStarter()
        self._draining = asyncio.Event()
        self._poll_by = 0.0

    async def run(self) -> None:
        """Runner.start would take over SIGTERM, and Runner.stop would cancel a send half way."""
        while not self._draining.is_set():
            try:
                async with Runner(self._name, query_seconds=POLL_SECONDS, pause_on_shutdown=False) as self._runner:
                    self._runner._scheduled_run_poller._resolve_starter = lambda _: self._starter
                    await self._draining.wait()
            except Exception as error:
                self._runner = None
                logging.getLogger(__name__).warning(
                    "%s stopped (%s), and starts again.", self._name, type(error).__name__
                )
                await asyncio.sleep(RESTART_SECONDS)

    def drain(self) -> None:
        """Takes no more flow runs. `run` returns when those under way have ended."""
        self._draining.set()

    async def poll(self, deployments: set[UUID], something_is_due: bool) -> None:
        if not (runner := self._runner) or not deployments:
            return
        await self._starter.prepare()
        look_ready = deployments <= self._polled and time.monotonic() < self._poll_by
        if look_ready and not (something_is_due and runner.has_slots_available()):
            return
        self._polled, self._poll_by = deployments, time.monotonic() + READY_SECONDS
        # None ahead of its time, when the ledger would say that nothing is due, and no more than could start.
        due = await runner._client.get_scheduled_flow_runs_for_deployments(
            list(deployments), scheduled_before=clock.now(), limit=runner.limit and min(runner.limit, PAGE)
        )
        if runner is self._runner and not self._draining.is_set():
            await runner._scheduled_run_poller._submit_scheduled_flow_runs([*due], runner._runs_task_group)
