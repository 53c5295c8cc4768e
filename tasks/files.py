"""The one writer of a workflow's files: journalled, whole or not at all, and with undo."""

import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from uuid import uuid4

from prefect_pulse.errors import InputError, PulseError
from prefect_pulse.ledger import changes, leases, workflows
from prefect_pulse.ledger.tables import Change
from prefect_pulse.settings import home
from prefect_pulse.wording import listing
from prefect_pulse.workflow.folder import digest
from prefect_pulse.workflow.paths import confine

Contents = Mapping[str, bytes | str | None]
"""What each path is to hold. Text keeps the file's encoding and byte order mark. None removes the file."""

_DRAFT = ".pulse-draft"
"""One name will do, since writers take turns, and it lets a roll-back clear up after a kill."""


class ChangedSince(InputError):
    """An undo would overwrite later edits."""


class Folder:
    """A workflow's folder, while this process has its turn on it."""

    def __init__(self, workflow_id: str, path: Path, holder: str, root: str | None = None) -> None:
        self.workflow_id, self.path, self.holder, self._root = workflow_id, path, holder, root

    def at(self, root: Path | str | None) -> "Folder":
        """A step's source, which is written under the same turn and in the same journal."""
        if root is None or Path(root) == self.path:
            return self
        return Folder(self.workflow_id, Path(root), self.holder, str(root))

    def write(
        self,
        title: str,
        contents: Contents,
        *,
        key: str = "",
        by_owner: bool = False,
        announced: bool = False,
        undoes: Change | None = None,
    ) -> Change | None:
        """Returns None when the files hold that already."""
        files = self._versions(contents)
        if not files and not undoes:
            return None
        change = Change(workflow_id=self.workflow_id, title=title, key=key, files=files, root=self._root)
        change.by_owner, change.announced = by_owner, announced
        changes.begin(change)
        try:
            for name, (_, after) in files.items():
                self._put(name, after)
        except OSError as error:
            self.roll_back(change)
            raise PulseError(f"Cannot write {name}: {error.strerror}. Nothing was changed.") from None
        except BaseException:
            self.roll_back(change)
            raise
        return changes.commit(change, undoes)

    @contextmanager
    def standing_in(self, contents: Contents) -> Iterator[None]:
        """Other contents for the length of the block. The write is never committed, so a kill rolls it back too."""
        files = self._versions(contents)
        stats = {path: path.stat() for name in files if (path := confine(self.path, name)).exists()}
        change = changes.begin(Change(workflow_id=self.workflow_id, title="Stood in for a run", files=files))
        try:
            for name, (_, after) in files.items():
                self._put(name, after)
            yield
        finally:
            for name, (before, _) in files.items():
                self._put(name, before)
            for path, stat in stats.items():  # An old file must not look freshly written.
                os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
            changes.abandon(change)

    def undo(self, ref: str, force: bool = False, by_owner: bool = True) -> Change:
        """An undo is a change too, so what a forced one overwrites can be had back."""
        change = changes.get(ref)
        if not change.files:
            raise InputError(f"{change.ref} changed no file, so it cannot be undone.")
        if change.state != "applied":
            raise InputError(f"{change.ref} is {change.state}, so there is nothing to undo.")
        there = self.at(change.root)
        edited = [name for name, (_, after) in change.files.items() if there._version(name) != after]
        if edited and not force:
            raise ChangedSince(f"{listing(edited)} changed after {change.ref}. Undoing it discards those edits too.")
        earlier = {name: _fetch(before) for name, (before, _) in change.files.items()}
        undone = there.write(f"Undid {change.ref}: {change.title}", earlier, by_owner=by_owner, undoes=change)
        assert undone
        return undone

    def roll_back(self, change: Change) -> None:
        for name, (before, after) in change.files.items():
            if self._version(name) == after:
                self._put(name, before)
            if (draft := confine(self.path, name).with_name(_DRAFT)).exists():
                draft.unlink()
        changes.abandon(change)

    def _versions(self, contents: Contents) -> dict[str, list[str | None]]:
        try:
            versions = {name: _pair(self._read(name), new) for name, new in contents.items()}
        except OSError as error:
            raise InputError(f"Cannot write {listing(list(contents))}: {error.strerror}.") from None
        return {name: pair for name, pair in versions.items() if pair[0] != pair[1]}

    def _put(self, name: str, version: str | None) -> None:
        _put(confine(self.path, name), _fetch(version), _DRAFT)

    def _read(self, name: str) -> bytes | None:
        target = confine(self.path, name)
        return target.read_bytes() if target.exists() else None

    def _version(self, name: str) -> str | None:
        target = confine(self.path, name)
        return digest(target.read_bytes()) if target.is_file() else None


_turn: ContextVar[Folder | None] = ContextVar("turn", default=None)


@contextmanager
def turn_on(workflow_id: str) -> Iterator[Folder]:
    """Waits for the folder. A write that a dead process left half done is rolled back before anyone sees it."""
    if (folder := _turn.get()) and folder.workflow_id == workflow_id:
        yield folder
        return
    with leases.held(leases.folder_lease(workflow_id), waiting="Waiting for a run or a write to end.") as holder:
        folder = Folder(workflow_id, Path(workflows.registration(workflow_id).folder), holder)
        for change in changes.unfinished(workflow_id):
            folder.at(change.root).roll_back(change)
        token = _turn.set(folder)
        try:
            yield folder
        finally:
            _turn.reset(token)


def store_version(content: bytes | None) -> str | None:
    """Versions are kept beside the ledger and not in it, since an owner's file may hold a credential."""
    if content is None:
        return None
    version = digest(content)
    if not version_file(version).exists():
        _put(version_file(version), content, draft_name=uuid4().hex)
    return version


def _pair(old: bytes | None, new: bytes | str | None) -> list[str | None]:
    content = new.encode(json.detect_encoding(old or b""), errors="replace") if isinstance(new, str) else new
    return [store_version(old), store_version(content)]


def _fetch(version: str | None) -> bytes | None:
    if version and not version_file(version).exists():
        raise InputError("The earlier version of that file is not on this machine, so it cannot be put back.")
    return None if version is None else version_file(version).read_bytes()


def version_file(version: str) -> Path:
    return home() / "journal" / version[:2] / version


def _put(target: Path, content: bytes | None, draft_name: str) -> None:
    if content is None:
        target.unlink(missing_ok=True)
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(draft_name)
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
