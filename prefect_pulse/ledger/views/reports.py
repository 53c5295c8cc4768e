"""The Markdown reports that per-run reviews left under pulse/."""

import os
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path

from pydantic import BaseModel

from prefect_pulse.errors import InputError, Refused
from prefect_pulse.wording import one_line, printable, suggest
from prefect_pulse.workflow.folder import WORK, Workflow
from prefect_pulse.workflow.privacy import Privacy
from prefect_pulse.workflow.reading import read_text

FOLDER = "pulse"
MOST_REPORTS = 50
MOST_FILES = 20_000
"""How many are looked at to find the newest."""

_SUFFIXES = (".md", ".markdown")


class Report(BaseModel):
    name: str
    """Its path from pulse/."""
    at: datetime
    """When its file last changed."""


def reports(workflow: Workflow) -> list[Report]:
    """Newest first."""
    privacy = Privacy(workflow)
    newest = (report for report in _candidates(workflow) if _file(workflow, privacy, report.name))
    return list(islice(newest, MOST_REPORTS))


def report_text(workflow: Workflow, name: str) -> str:
    """Any report, even one too old to be listed."""
    if file := _file(workflow, Privacy(workflow), name.removeprefix(f"{FOLDER}/")):
        return printable(read_text(file))
    known = (report.name for report in reports(workflow))
    raise InputError(f'{workflow.id} has no report "{one_line(name, 100)}". {suggest(name[:200], known)}')


def _file(workflow: Workflow, privacy: Privacy, name: str) -> Path | None:
    try:
        file = privacy.readable(f"{FOLDER}/{name}")
    except Refused:
        return None
    is_report = file.suffix.lower() in _SUFFIXES and not file.is_relative_to(workflow.folder / WORK)
    return file if is_report and file.is_relative_to(workflow.folder / FOLDER) and file.is_file() else None


def _candidates(workflow: Workflow) -> list[Report]:
    root = workflow.folder / FOLDER
    files = (file for file in islice(_files(workflow), MOST_FILES) if file.suffix.lower() in _SUFFIXES)
    dated = sorted(((file.lstat().st_mtime, str(file.relative_to(root))) for file in files), reverse=True)
    return [Report(name=name, at=datetime.fromtimestamp(at, UTC)) for at, name in dated if name.isprintable()]


def _files(workflow: Workflow) -> Iterator[Path]:
    for directory, folders, names in os.walk(workflow.folder / FOLDER):
        folders[:] = [name for name in folders if Path(directory, name) != workflow.folder / WORK]
        yield from (Path(directory, name) for name in names)
