"""The owner's part: Pulse's own commands, and the days on which the workflow runs well and then breaks."""

import io
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from tempfile import mkdtemp
from typing import Any
from unittest import mock
from uuid import UUID

from benchmarks.repairs.case import TOKEN, Case
from benchmarks.repairs.project import BROKEN, FLOW_FILE, HEALTHY, Project, project_of
from prefect_pulse.app.cli.main import main


def pulse(*words: object) -> str:
    """A command that exits 1 with a report, as a failed run does, has still answered."""
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as errors:
        code = main([str(word) for word in words])
    if code and not out.getvalue():
        raise RuntimeError(f"pulse {words[0]} exited with {code}: {errors.getvalue()}")
    return out.getvalue()


def pulse_json(*words: object) -> Any:
    return json.loads(pulse(*words, "--json"))


@contextmanager
def broken(case: Case, parent: Path) -> Iterator[Project]:
    """The workflow just after its bad run. `parent` shows in tracebacks, so its name must be no hint."""
    with project_of(case, parent) as project:
        with mock.patch.dict(os.environ, PULSE_HOME=str(parent / "home"), PULSE_MODEL=""):
            _live_through(project)
        project.forget_sends()
        yield project


@contextmanager
def at_the_fault(project: Project) -> Iterator[None]:
    """Gives Pulse a copy of the ledger and puts the files back afterwards, so that each try is the first."""
    parent = project.place.parent
    copy = mkdtemp(prefix="home-", dir=parent)
    shutil.copytree(parent / "home", copy, ignore=shutil.ignore_patterns("*-shm"), dirs_exist_ok=True)
    with project.restored_after(), mock.patch.dict(os.environ, PULSE_HOME=copy):
        yield


def _live_through(project: Project) -> None:
    deployment = _deploy(project) if "deployment" in project.case.step else None
    for day in (*HEALTHY, BROKEN):
        if day == BROKEN:
            pulse("now", project.folder, "--module", "drift")
        project.begin(day)
        went_well = _flow_runs_well(project, deployment) if deployment else _runs_well(project)
        if went_well != (day in HEALTHY):
            raise RuntimeError(f"{project.case.workflow} {'ran well' if went_well else 'broke'} on day {day}.")


def _runs_well(project: Project) -> bool:
    run = pulse_json("run", project.folder)
    return run["status"] == "ok" and not run["concerns"]


def _deploy(project: Project) -> UUID:
    from prefect.client.orchestration import get_client

    step = project.case.step
    flow, name = step["deployment"].split("/")
    with get_client(sync_client=True) as client:
        flow_id, entrypoint = client.create_flow_from_name(flow), f"{FLOW_FILE}:{step['id']}"
        return client.create_deployment(flow_id, name, entrypoint=entrypoint, enforce_parameter_schema=False)


def _flow_runs_well(project: Project, deployment: UUID) -> bool:
    """As a worker runs it. Pulse finds the run by watching."""
    from prefect.client.orchestration import get_client

    variables = {name: os.environ[name] for name in ("PREFECT_API_URL", "PREFECT_API_AUTH_STRING")}
    variables |= dict.fromkeys(project.case.step["secrets"], TOKEN)
    with get_client(sync_client=True) as client:
        run = client.create_flow_run_from_deployment(deployment)
        entrypoint = client.read_deployment(deployment).entrypoint
        project.shell(
            "python -m prefect.engine",
            PREFECT__FLOW_RUN_ID=str(run.id),
            PREFECT__FLOW_ENTRYPOINT=entrypoint,
            **variables,
        )
        return client.read_flow_run(run.id).state.is_completed()
