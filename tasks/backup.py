"""A daily archive of a workflow's folder and its ledger rows."""

import gzip
import os
import re
import tarfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from pydantic import BaseModel

from prefect_pulse import clock
from prefect_pulse.errors import PulseError
from prefect_pulse.ledger import archive, database, leases, marks, recovery
from prefect_pulse.settings import home
from prefect_pulse.tasks import files
from prefect_pulse.tasks.destination import Destination
from prefect_pulse.tasks.secrets import Secrets
from prefect_pulse.tasks.versions import version_file
from prefect_pulse.workflow.folder import CONFIG, Workflow, digest
from prefect_pulse.workflow.privacy import Privacy

FORMAT = 2
"""In the first, the rows came before the files."""
MANIFEST, LEDGER, JOURNAL, FOLDER = "manifest.json", "ledger.jsonl", "journal", "folder"
MOST_BYTES, MOST_FILES = 1_000_000_000, 100_000

_DONE, _TRIED, _FAILURE = "backup/done", "backup/tried", "backup/failure"
_UNDER_WAY, _OWED = "backup/under way", "backup/owed"
_REBUILT = {"node_modules", "__pycache__", "site-packages"}
_SIGNS_OF_AN_ENVIRONMENT = ("pyvenv.cfg", "conda-meta")
_REMEDY = f'In {CONFIG}, leave it out with a "private" pattern, or set "backup": {{"enabled": false}}.'


class Manifest(BaseModel):
    """An archive's first entry."""

    format: int
    revision: str
    """Of the ledger's tables."""
    workflow: str
    made_at: datetime


def back_up(workflow: Workflow) -> str | None:
    """Where the new archive is, or None when none was due. A failure is raised again until an attempt succeeds."""
    if not workflow.config.backup.enabled:
        return None
    made = None
    if holder := leases.acquire(f"backup/{workflow.id}"):  # Otherwise one is being made.
        with leases.kept(holder):
            _discard_unfinished(workflow)
            made = _attempt(workflow) if _claim_attempt(workflow) else None
    if failure := marks.get(workflow.id, _FAILURE):
        raise PulseError(failure)
    return made


def owe(workflow_id: str) -> None:
    """For a run that no backup could follow at once."""
    marks.advance(workflow_id, _OWED, "yes")


def is_owed(workflow_id: str) -> bool:
    return bool(marks.get(workflow_id, _OWED))


def workflows_with_unfinished() -> list[str]:
    return recovery.workflows_marked(_UNDER_WAY)


def clear_up_after(workflow: Workflow) -> None:
    """Removes what a killed backup had written. The next run makes that backup again."""
    if holder := leases.acquire(f"backup/{workflow.id}"):
        with leases.kept(holder):
            _discard_unfinished(workflow)


def _discard_unfinished(workflow: Workflow) -> None:
    if marks.get(workflow.id, _UNDER_WAY):
        with suppress(PulseError):  # There may be none, and the next backup overwrites one anyway.
            _destination(workflow).discard_draft()
        with database.writing():
            marks.advance(workflow.id, _TRIED, "")
            marks.advance(workflow.id, _UNDER_WAY, "")


def _claim_attempt(workflow: Workflow) -> bool:
    """After a failure, the next attempt waits for the next hour or for the owner to change a setting."""
    attempt = f"{clock.now():%Y-%m-%dT%H} {digest(workflow.config.model_dump_json())[:12]}"
    return marks.get(workflow.id, _DONE) != str(workflow.today()) and marks.advance(workflow.id, _TRIED, attempt)


def _attempt(workflow: Workflow) -> str | None:
    today, made, failure = str(workflow.today()), None, ""
    marks.advance(workflow.id, _UNDER_WAY, today)
    try:
        destination = _destination(workflow)
        name = _write(workflow, destination)
        marks.advance(workflow.id, _DONE, today)
        marks.advance(workflow.id, _OWED, "")
        _retire(workflow, destination, newest=name)
        made = f"{destination.name}/{name}"
    except PulseError as error:
        failure = str(error)
    with database.writing():
        marks.advance(workflow.id, _FAILURE, failure)
        marks.advance(workflow.id, _UNDER_WAY, "")
    return made


def _destination(workflow: Workflow) -> Destination:
    return Destination(workflow, "backup", workflow.config.backup.to or str(home() / "backups" / workflow.id))


def _write(workflow: Workflow, destination: Destination) -> str:
    """The files and the rows are of one moment. The rows, which grow with the years, keep no run waiting."""
    manifest = Manifest(format=FORMAT, revision=database.REVISION, workflow=workflow.id, made_at=clock.now())
    name = f"{workflow.id}-{manifest.made_at:%Y%m%dT%H%M%SZ}.tar.gz"
    with ExitStack() as stack:
        with files.turn_on(workflow.id):
            apart = {destination.folder, home().resolve()}
            paths = _within_limits(workflow.folder, _kept_paths(workflow, apart))
            lines = stack.enter_context(archive.snapshot(workflow.id))
            tar = stack.enter_context(_packing(destination, name))
            _add(tar, MANIFEST, BytesIO(manifest.model_dump_json().encode()))
            for path in paths:
                _add_path(tar, workflow.folder, path)
        for version, content in _earlier_versions(workflow):
            _add(tar, f"{JOURNAL}/{version}", BytesIO(content))
        with TemporaryFile(dir=home()) as rows:  # An entry's size goes before it.
            rows.writelines(lines)
            _add(tar, LEDGER, rows)
    return name


@contextmanager
def _packing(destination: Destination, name: str) -> Iterator[tarfile.TarFile]:
    with (
        destination.writing(name, owner_only=True) as file,
        gzip.GzipFile(name, "wb", compresslevel=3, fileobj=file) as packed,
        tarfile.open(fileobj=packed, mode="w|") as tar,
    ):
        yield tar


def _retire(workflow: Workflow, destination: Destination, newest: str) -> None:
    own = re.compile(rf"{re.escape(workflow.id)}-\d{{8}}T\d{{6}}Z\.tar\.gz")
    older = [name for name in reversed(destination.names()) if own.fullmatch(name) and name != newest]
    for name in older[workflow.config.backup.keep - 1 :]:
        destination.remove(name)


def _kept_paths(workflow: Workflow, apart: set[Path | None]) -> Iterator[Path]:
    privacy, folders = Privacy(workflow), [workflow.folder]
    for folder in folders:  # grows as it is read
        for path in sorted(folder.iterdir()):
            if path in apart or path.name in _REBUILT or privacy.is_withheld(path):
                continue
            if path.is_symlink():
                if Path(os.path.realpath(path)).is_relative_to(workflow.folder):
                    yield path
            elif path.is_file():
                yield path
            elif path.is_dir() and not any((path / sign).exists() for sign in _SIGNS_OF_AN_ENVIRONMENT):
                folders.append(path)
                yield path


def _within_limits(folder: Path, paths: Iterator[Path]) -> list[Path]:
    """Stops at the first path over a limit, before any file is read."""
    sizes: dict[Path, int] = {}
    total = 0
    try:
        for path in paths:
            sizes[path] = path.lstat().st_size
            total += sizes[path]
            if total > MOST_BYTES:
                largest = max(sizes, key=sizes.__getitem__).relative_to(folder)
                limit = f"{MOST_BYTES / 1e9:g} GB"
                raise PulseError(f"The folder holds over {limit}. A large file is {largest}. {_REMEDY}")
            if len(sizes) > MOST_FILES:
                where = path.parent.relative_to(folder)
                raise PulseError(f"The folder holds over {MOST_FILES:,} files. Look in {where}/. {_REMEDY}")
    except OSError as error:
        raise _unreadable(error.filename, error) from None
    return list(sizes)


def _earlier_versions(workflow: Workflow) -> Iterator[tuple[str, bytes]]:
    """What an undo would put back, unless it is of a withheld file or holds a secret."""
    privacy, secrets, undoable = Privacy(workflow), Secrets(workflow), archive.earlier_versions(workflow.id)
    for version in sorted({version for name, version in undoable if not privacy.is_withheld(workflow.folder / name)}):
        if version_file(version).exists() and secrets.blank(content := version_file(version).read_bytes()) == content:
            yield version, content


def _add(tar: tarfile.TarFile, name: str, content: IO[bytes]) -> None:
    entry = tarfile.TarInfo(name)
    entry.size, entry.mtime = content.seek(0, os.SEEK_END), int(clock.now().timestamp())
    content.seek(0)
    tar.addfile(entry, content)


def _add_path(tar: tarfile.TarFile, folder: Path, path: Path) -> None:
    entry = tarfile.TarInfo(f"{FOLDER}/{path.relative_to(folder)}")
    try:
        status = path.lstat()
        content = path.open("rb") if path.is_file() and not path.is_symlink() else None
    except OSError as error:
        raise _unreadable(path, error) from None
    entry.mode, entry.mtime = status.st_mode & 0o777, int(status.st_mtime)
    if content:
        entry.size = status.st_size
        with content:
            tar.addfile(entry, content)
        return
    entry.type = tarfile.SYMTYPE if path.is_symlink() else tarfile.DIRTYPE
    if entry.issym():  # Made relative, so that it leads to the same file in another folder.
        entry.linkname = os.path.relpath(os.path.realpath(path), path.parent)
    tar.addfile(entry)


def _unreadable(path: object, error: OSError) -> PulseError:
    return PulseError(f"{path} cannot be read: {error.strerror}. {_REMEDY}")
