"""Everything in one ordeal, and what its owner does and has been told."""

import os
from pathlib import Path
from typing import Any, TypeVar

import httpx
from prefect.client.orchestration import get_client
from sqlmodel import col, select

from benchmarks.chaos import projects
from benchmarks.chaos.machine import Machine, until
from benchmarks.chaos.model import Model
from benchmarks.chaos.outside import MODEL, NOTIFIER, Outside
from prefect_pulse.app.web import credentials
from prefect_pulse.ledger import serving
from prefect_pulse.ledger.columns import Row
from prefect_pulse.ledger.database import reading
from prefect_pulse.ledger.tables import Notice
from prefect_pulse.tasks.timer import deployment_of
from prefect_pulse.workflow.deployments import RUN
from prefect_pulse.workflow.folder import Workflow

R = TypeVar("R", bound=Row)


def rows(table: type[R], after: int = 0, **same: Any) -> list[R]:
    with reading() as session:
        return list(session.exec(select(table).filter_by(**same).where(table.id > after).order_by(col(table.id))))


def last_id(table: type[Row]) -> int:
    return max((row.id for row in rows(table)), default=0)


class World:
    def __init__(self, root: Path, log: Path) -> None:
        self.machine, self.model = Machine(root, log), Model()
        self.outside = Outside(self.model.think)
        self.outside.on_notice = lambda: self.posted.update((it.id, it.title) for it in rows(Notice))
        os.environ.update(
            PULSE_MODEL="openai-chat:scripted",
            OPENAI_BASE_URL=f"http://{self.outside.host}/{MODEL}",
            OPENAI_API_KEY="scripted-key-0123456789",
            PULSE_NOTIFY=f"json://{self.outside.host}/{NOTIFIER}?rto=2",
            PULSE_RECONCILE_SECONDS="2",
        )
        self.news = projects.news(self.machine.disks["folder"], self.outside.host)
        self.store = projects.store(self.machine.disks["folder"])
        self.shops: list[Workflow] = []
        self.feedback: list[str] = []
        self.answers: dict[str, str] = {}
        self.repair_states: dict[str, str] = {}
        """What `pulse keep` and `pulse undo` have last said that they did."""
        self.posted: set[tuple[int, str]] = set()
        """Each notice under each title that it has had, since an alarm's title can change."""

    def post(self, path: str, **body: str) -> None:
        """Through the HTTP API, again and again while Pulse says that it is busy."""
        headers = {"Authorization": f"Bearer {credentials.token('owner')}"}

        def is_taken() -> bool:
            reply = httpx.post(f"{serving.page_url()}/api/{path}", json=body, headers=headers, timeout=None)
            return reply.status_code != 409 and reply.raise_for_status().is_success

        until(f"{path} to be taken", is_taken, every=0.5)

    def start_run(self, workflow: Workflow) -> None:
        with get_client(sync_client=True) as client:
            deployment = until("a deployment", lambda: deployment_of(client, RUN, workflow.id), every=0.3)
            client.create_flow_run_from_deployment(deployment.id)
