"""Bringing a workflow back from an archive, whole or not at all."""

import gzip
import os
import shutil
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

from prefect_pulse.errors import InputError
from prefect_pulse.ledger import archive, database, leases, whereabouts, workflows
from prefect_pulse.ledger.archive import History, Outcome
from prefect_pulse.tasks.backup import FOLDER, FORMAT, JOURNAL, LEDGER, MANIFEST, MOST_BYTES, MOST_FILES, Manifest
from prefect_pulse.tasks.files import store_version
from prefect_pulse.workflow.config import Config
from prefect_pulse.workflow.folder import CONFIG
from prefect_pulse.workflow.reading import load

_MOST_HELD = 50_000_000
"""Bytes of one row, one header or one earlier version, each of which is read whole."""


class _Entry(tarfile.TarInfo):
    def _proc_member(self, tar: tarfile.TarFile) -> tarfile.TarInfo:
        """tarfile's hook for subclasses. It goes on to read an extended header, however long that says it is."""
        if not self.isfile() and self.size > _MOST_HELD:
            raise tarfile.TarError("a header is too long")
        return super()._proc_member(tar)  # type: ignore[misc, no-any-return]


@dataclass(frozen=True)
class Restored:
    manifest: Manifest
    history: Outcome | None = None
    lives_in: Path | None = None
    """Set when the workflow still has its folder. Then only the files were restored, as a copy."""


def restore(source: Path, folder: Path) -> Restored:
    folder = folder.resolve()
    with _filling(folder):
        try:
            manifest, history = _unpack(source, folder)
        except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, ValueError):
            raise InputError(f"{source} is not a Pulse backup, or is damaged. Try an earlier one.") from None
        if (present := _present_folder(manifest.workflow)) not in (None, folder):
            return Restored(manifest, lives_in=present)
        outcome = archive.take_in(history, folder)
        whereabouts.bring_here(manifest.workflow)
        return Restored(manifest, outcome)


@contextmanager
def _filling(folder: Path) -> Iterator[None]:
    """Takes an empty folder, and leaves it as it was if the block fails."""
    existed = folder.exists()
    if existed and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder. A restore overwrites nothing, so name a new one.")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        yield
    except BaseException:
        for path in folder.iterdir():
            (shutil.rmtree if path.is_dir() and not path.is_symlink() else Path.unlink)(path)
        if not existed:
            folder.rmdir()
        raise


def _unpack(source: Path, folder: Path) -> tuple[Manifest, History]:
    with gzip.open(source) as packed, tarfile.open(fileobj=packed, mode="r|", tarinfo=_Entry) as tar:
        manifest = Manifest.model_validate_json(_next_file(tar, MANIFEST).read(4096))
        if manifest.format > FORMAT or manifest.revision > database.REVISION:
            raise InputError(f"{source} was written by a newer Pulse. Upgrade Pulse to restore it.")
        history = archive.read(manifest.workflow, iter(partial(_next_file(tar, LEDGER).readline, _MOST_HELD), b""))
        with leases.held(leases.own_lease("restore")) as holder:
            _link(folder, _extract(tar, folder, holder))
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


def _extract(tar: tarfile.TarFile, folder: Path, holder: str) -> dict[str, str]:
    """Returns the links, still unmade, so that no file is ever written through one."""
    links, size, files = {}, 0, 0
    while entry := tar.next():
        part, _, name = entry.name.partition("/")
        if part == JOURNAL and _MOST_HELD < entry.size <= MOST_BYTES:
            continue  # Only an undo needs it, and the rest of the backup is worth more.
        if part == JOURNAL and entry.size <= MOST_BYTES:
            store_version(_content(tar, entry).read(), holder)
            continue
        size, files = size + entry.size, files + 1
        is_plain = all(word and not word.startswith(".") for word in name.split("/"))
        if part != FOLDER or not is_plain or size > MOST_BYTES or files > MOST_FILES:
            raise tarfile.TarError(f"no backup holds {entry.name}")
        if entry.issym():
            links[name] = entry.linkname
        elif entry.isfile() or entry.isdir():
            tar.extract(entry.replace(name=name), folder, filter="data")
        else:
            raise tarfile.TarError(f"{entry.name} is a special file")
    return links


def _link(folder: Path, links: dict[str, str]) -> None:
    for name, target in links.items():
        link = folder / name
        if os.path.lexists(link) or os.path.realpath(link.parent) != str(link.parent):
            raise tarfile.TarError(f"{name} is there twice, or lies behind a link")
        link.symlink_to(target)
    if not all(Path(os.path.realpath(folder / name)).is_relative_to(folder) for name in links):
        raise tarfile.TarError("a link leads out of the folder")


def _present_folder(workflow_id: str) -> Path | None:
    with suppress(InputError):
        folder = Path(workflows.registration(workflow_id).folder)
        return folder if load(Config, folder / CONFIG).id == workflow_id else None
    return None
