"""Prefect's own runners, kept running."""

import asyncio
import logging
import os
import sys
from uuid import UUID

import anyio
import httpx
from anyio.abc import Process, TaskStatus
from prefect.client.schemas import FlowRun
from prefect.deployments.runner import RunnerDeployment
from prefect.runner import Runner
from prefect.runner._process_manager import ProcessHandle
from prefect.settings import get_current_settings

POLL_SECONDS = 1
RESTART_SECONDS = 5


class _Registered(RunnerDeployment):
    """A runner registers whatever it is given, which takes a tenth of a second. This one is registered already."""

    id: UUID

    async def aapply(self, *_: object, **__: object) -> UUID:
        return self.id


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
        self._deployments: dict[UUID, _Registered] = {}
        self._runner: Runner | None = None
        self._starter = _WarmStarter()
        self._draining = False

    async def add(self, deployment_id: UUID, name: str) -> None:
        if deployment_id not in self._deployments:
            self._deployments[deployment_id] = _Registered(id=deployment_id, name=name)
            if self._runner:
                await self._runner.aadd_deployment(self._deployments[deployment_id])

    async def run(self) -> None:
        while not self._draining:
            # A prefetched run can start a moment early, when the ledger says that nothing is due.
            self._runner = runner = Runner(
                self._name, query_seconds=POLL_SECONDS, prefetch_seconds=0, pause_on_shutdown=False
            )
            for deployment in list(self._deployments.values()):
                await runner.aadd_deployment(deployment)
            try:
                async with runner:
                    runner._scheduled_run_poller._resolve_starter = lambda _: self._starter
                    await self._poll(runner)
            except Exception as error:
                logging.getLogger(__name__).warning(
                    "%s stopped (%s), and starts again.", self._name, type(error).__name__
                )
                await asyncio.sleep(RESTART_SECONDS)

    def drain(self) -> None:
        """Takes no more flow runs. `run` returns when those under way have ended."""
        self._draining = True

    async def _poll(self, runner: Runner) -> None:
        """Runner.start would take over SIGTERM, and Runner.stop would cancel a send half way."""
        while not self._draining:
            try:
                if self._deployments:
                    await runner._get_and_submit_flow_runs()  # type: ignore[no-untyped-call]
            except httpx.HTTPError:
                await asyncio.sleep(RESTART_SECONDS)  # The server is away. The flow runs under way go on.
            await asyncio.sleep(POLL_SECONDS)
            await self._starter.prepare()
