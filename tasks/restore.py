"""Bringing a workflow back from an archive, whole or not at all."""

import gzip
import os
import shutil
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from typing import IO

from pydantic import BaseModel

from prefect_pulse.errors import InputError
from prefect_pulse.ledger import database, leases, rewinds, whereabouts, workflows
from prefect_pulse.ledger.archive import History
from prefect_pulse.ledger.restoring import Restoration, take_in
from prefect_pulse.tasks import drafts
from prefect_pulse.tasks.backup import FOLDER, FORMAT, JOURNAL, LEDGER, MANIFEST, MOST_BYTES, MOST_FILES, Manifest
from prefect_pulse.tasks.sandbox.scratch import spare_folder
from prefect_pulse.tasks.versions import store_version
from prefect_pulse.workflow.config import Config
from prefect_pulse.workflow.folder import CONFIG, version_at
from prefect_pulse.workflow.reading import load

_DRAFT, _RESULT = ".pulse-restore-", ".result.json"
_MOST_HELD = 50_000_000
"""Bytes of one row, one header or one earlier version, each of which is read whole."""


class _Entry(tarfile.TarInfo):
    def _proc_member(self, tar: tarfile.TarFile) -> tarfile.TarInfo:
        """tarfile's hook for subclasses. It goes on to read an extended header, however long that says it is."""
        if not self.isfile() and self.size > _MOST_HELD:
            raise tarfile.TarError("a header is too long")
        return super()._proc_member(tar)  # type: ignore[misc, no-any-return]


class Restored(BaseModel):
    manifest: Manifest
    history: Restoration | None = None
    lives_in: Path | None = None
    """Set when the workflow still has its folder. Then only the files were restored, as a copy."""
    may_lack_runs: bool
    """The workflow has run since the backup, or nothing here can tell."""
    lacks: list[str] = []
    """What the ledger knows to have been written since."""


def restore(source: Path, folder: Path) -> Restored:
    """The files wait in a draft until all else is done, so a restore that a kill cuts off can simply be run again."""
    folder = folder.resolve()
    with leases.held(f"restore/{folder}") as holder:
        if not (result := next(folder.glob(f"{_DRAFT}*/{_RESULT}"), None)):
            with _draft_in(folder) as draft:
                restored = _restore(source, folder, draft, holder)
                drafts.replace({(result := draft / _RESULT): restored.model_dump_json().encode()})
        return _put_in_place(result, folder)


def _restore(source: Path, folder: Path, draft: Path, holder: str) -> Restored:
    with spare_folder() as spool:
        try:
            manifest, history = _unpack(source, draft, spool, holder)
        except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, ValueError):
            raise InputError(f"{source} is not a Pulse backup, or is damaged. Try an earlier one.") from None
        has_run = rewinds.has_run_since(manifest.workflow, manifest.made_at)
        if (present := _present_folder(manifest.workflow)) not in (None, folder):
            return Restored(manifest=manifest, lives_in=present, may_lack_runs=has_run)
        with database.writing():
            outcome = take_in(history, folder)
            whereabouts.bring_here(manifest.workflow)
            if may_lack_runs := has_run or outcome != "kept":
                rewinds.note(manifest.workflow)
            lost = rewinds.follow_the_files(manifest.workflow, manifest.made_at, lambda name: version_at(draft / name))
        lacks = [change.title for change in lost]
        return Restored(manifest=manifest, history=outcome, may_lack_runs=may_lack_runs, lacks=lacks)


@contextmanager
def _draft_in(folder: Path) -> Iterator[Path]:
    """Takes an empty folder, and leaves it as it was if the block fails.

    The draft lies inside it, since the folder itself may be a mount point, or where the owner's shell stands.
    """
    existed, unfinished = folder.exists(), set(folder.glob(f"{_DRAFT}*"))
    if existed and (not folder.is_dir() or set(folder.iterdir()) - unfinished):
        raise InputError(f"{folder} is not an empty folder. A restore overwrites nothing, so name a new one.")
    for earlier in unfinished:
        shutil.rmtree(earlier)
    folder.mkdir(parents=True, exist_ok=True)
    draft = Path(mkdtemp(prefix=_DRAFT, dir=folder))
    try:
        yield draft
    except BaseException:
        shutil.rmtree(draft)
        if not existed:
            folder.rmdir()
        raise


def _put_in_place(result: Path, folder: Path) -> Restored:
    """workflow.json comes last, since until then nothing takes the folder for a workflow's."""
    restored, draft = Restored.model_validate_json(result.read_bytes()), result.parent
    for path in sorted(set(draft.iterdir()) - {result}, key=lambda path: path.name == CONFIG):
        if not os.path.lexists(folder / path.name):
            path.rename(folder / path.name)
    shutil.rmtree(draft)
    return restored


def _unpack(source: Path, folder: Path, spool: Path, holder: str) -> tuple[Manifest, History]:
    with gzip.open(source) as packed, tarfile.open(fileobj=packed, mode="r|", tarinfo=_Entry) as tar:
        manifest = Manifest.model_validate_json(_next_file(tar, MANIFEST).read(4096))
        if manifest.format > FORMAT or manifest.revision > database.REVISION:
            raise InputError(f"{source} was written by a newer Pulse. Upgrade Pulse to restore it.")
        history, unpacked = None, _Files(tar, folder)
        while entry := tar.next():
            if entry.name == LEDGER:
                lines = iter(partial(_content(tar, entry).readline, _MOST_HELD), b"")
                history = History(manifest.workflow, lines, spool)
            elif entry.name.startswith(f"{JOURNAL}/") and entry.size <= MOST_BYTES:
                if entry.size <= _MOST_HELD:  # Only an undo needs a larger one, and the rest is worth more.
                    store_version(_content(tar, entry).read(), holder)
            else:
                unpacked.add(entry)
        if history is None:
            raise tarfile.TarError(f"{LEDGER} is missing")
        unpacked.make_links()
        while packed.read(1 << 20):  # The checksum is at the very end.
            pass
    return manifest, history


def _next_file(tar: tarfile.TarFile, name: str) -> IO[bytes]:
    entry = tar.next()
    if entry is None or entry.name != name:
        raise tarfile.TarError(f"{name} is missing")
    return _content(tar, entry)


def _content(tar: tarfile.TarFile, entry: tarfile.TarInfo) -> IO[bytes]:
    content = tar.extractfile(entry) if entry.isfile() else None
    if content is None:
        raise tarfile.TarError(f"{entry.name} is not a file")
    return content


class _Files:
    """The entries of the folder. Links are made last, so that no file is ever written through one."""

    def __init__(self, tar: tarfile.TarFile, folder: Path) -> None:
        self._tar, self._folder = tar, folder
        self._links: dict[str, str] = {}
        self._size = self._count = 0

    def add(self, entry: tarfile.TarInfo) -> None:
        part, _, name = entry.name.partition("/")
        self._size, self._count = self._size + entry.size, self._count + 1
        is_plain = all(word and not word.startswith(".") for word in name.split("/"))
        if part != FOLDER or not is_plain or self._size > MOST_BYTES or self._count > MOST_FILES:
            raise tarfile.TarError(f"no backup holds {entry.name}")
        if entry.issym():
            self._links[name] = entry.linkname
        elif entry.isfile() or entry.isdir():
            self._tar.extract(entry.replace(name=name), self._folder, filter="data")
        else:
            raise tarfile.TarError(f"{entry.name} is a special file")

    def make_links(self) -> None:
        for name, target in self._links.items():
            link = self._folder / name
            if os.path.lexists(link) or os.path.realpath(link.parent) != str(link.parent):
                raise tarfile.TarError(f"{name} is there twice, or lies behind a link")
            link.symlink_to(target)
        if not all(Path(os.path.realpath(self._folder / name)).is_relative_to(self._folder) for name in self._links):
            raise tarfile.TarError("a link leads out of the folder")


def _present_folder(workflow_id: str) -> Path | None:
    with suppress(InputError):
        folder = Path(workflows.registration(workflow_id).folder)
        return folder if load(Config, folder / CONFIG).id == workflow_id else None
    return None
