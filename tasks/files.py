"""The one writer of a workflow's files: journalled, whole or not at all, and with undo."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from prefect_pulse.errors import InputError, PulseError, Refused
from prefect_pulse.ledger import changes, leases, outbox, workflows
from prefect_pulse.ledger.database import writing
from prefect_pulse.ledger.tables import Change
from prefect_pulse.tasks import drafts
from prefect_pulse.tasks.shelf import Shelf, Shelved
from prefect_pulse.tasks.versions import fetch_version, journal, store_version
from prefect_pulse.wording import listing
from prefect_pulse.workflow.folder import version_at
from prefect_pulse.workflow.paths import confine

Contents = Mapping[str, bytes | str | None]
"""What each path is to hold. Text keeps the file's encoding and byte order mark. None removes the file."""

Sequel = Callable[[Change | None], object]
"""What else the ledger is to say of a write. It runs in the transaction that records it, so no kill parts the two."""

_LARGEST_UNDOABLE = 50_000_000
_STUCK = "roll back"
_TRIED_AGAIN = "Mend that, and Pulse tries again."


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
        then: Sequel = lambda _: None,
    ) -> Change | None:
        """Returns None when the files hold that already."""
        files = self._versions(contents)
        if not files and not undoes:
            then(None)
            return None
        change = Change(workflow_id=self.workflow_id, title=title, key=key, files=files, root=self._root)
        change.by_owner, change.announced = by_owner, announced
        changes.begin(change)
        try:
            with _explained(f"write {listing(list(files))}", "Nothing was changed."):
                self._put({name: after for name, (_, after) in files.items()})
            with writing():
                then(applied := changes.commit(change, undoes))
        except BaseException:
            if changes.get(change.ref).state == "writing":
                self.roll_back(change)
            raise
        return applied

    @contextmanager
    def standing_in(self, contents: Contents, outputs: Shelved | None = None) -> Iterator[None]:
        """Other contents for the length of the block. Afterwards they and the outputs are as they were, kill or not.

        With no outputs, nothing runs in the folder meanwhile. So an edit is then the owner's, and stands.
        """
        files = self._versions(contents)
        change = Change(workflow_id=self.workflow_id, title="Stood in for a run", files=files)
        real = {kind: list(map(self._within, names)) for kind, names in (outputs or Shelved()).model_dump().items()}
        shelved = Shelved.model_validate(real | {"stand_ins": list(map(self._real_name, files))})
        with self._shelving(change, shelved, spare_edits=outputs is None):
            with _explained(f"write {listing(list(files))}", "Nothing was run."):
                self._put({name: after for name, (_, after) in files.items()})
            yield

    def take_in(self, outputs: Mapping[str, Path | None]) -> None:
        """All of these files or none. They may be large and come with every run, so no version is kept for undo."""
        change = Change(workflow_id=self.workflow_id, title="Took in the outputs of a run")
        with self._shelving(change, Shelved(paths=list(map(self._real_name, outputs)))) as shelf:
            drafts.replace({confine(self.path, name): file for name, file in outputs.items()})
            shelf.clear()

    def undo(self, ref: str, force: bool = False, by_owner: bool = True, then: Sequel = lambda _: None) -> Change:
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
        earlier = {name: fetch_version(before) for name, (before, _) in change.files.items()}
        title = f"Undid {change.ref}: {change.title}"
        undone = there.write(title, earlier, by_owner=by_owner, undoes=change, then=then)
        assert undone
        return undone

    def roll_back(self, change: Change) -> None:
        """A file that holds neither what the change found nor what it wrote has been edited since, and is left."""
        shelf = self._shelf(change)
        with _explained("put back the files of a write that was cut off", _TRIED_AGAIN):
            drafts.remove_beside([*(confine(self.path, name) for name in change.files), *shelf.places()])
            found = {name: self._version(name) for name in change.files}
            self._put({name: before for name, (before, after) in change.files.items() if found[name] == after})
            edited = self._edited(change)
            earlier = {name: copy for name, copy in shelf.to_put_back().items() if name not in edited}
            self._put_back_with_undo(earlier, "a run that was cut off", announced=True)
            shelf.put_back(earlier)
        changes.abandon(change)

    @contextmanager
    def _shelving(self, change: Change, shelved: Shelved, spare_edits: bool = False) -> Iterator[Shelf]:
        """The change is never committed, so after a kill it is rolled back like any other."""
        shelf = self._shelf(changes.begin(change))
        try:
            with _explained("keep a copy of the outputs", "They are as they were."):
                shelf.stock(shelved)
            yield shelf
        finally:
            with _explained("put back the earlier files", _TRIED_AGAIN):
                edited = self._edited(change)
                earlier = {it: copy for it, copy in shelf.to_put_back().items() if not (spare_edits and it in edited)}
                untouched = set(shelved.stand_ins) - edited
                written = {name: copy for name, copy in earlier.items() if name not in untouched}
                with suppress(PulseError):  # On a full disk, putting back comes before keeping.
                    self._put_back_with_undo(written, "an extra run", announced=bool(edited))
                shelf.put_back(earlier)
            changes.abandon(change)

    def _shelf(self, change: Change) -> Shelf:
        return Shelf(self.path, journal() / "shelves" / change.ref)

    def _edited(self, change: Change) -> set[str]:
        """The files that hold neither what the change found nor what it wrote."""
        return {self._real_name(name) for name, pair in change.files.items() if self._version(name) not in pair}

    def _put_back_with_undo(self, earlier: Mapping[str, Path | None], run: str, announced: bool) -> None:
        """Nothing tells what a run wrote from what the owner has written meanwhile, so that can be had back."""

        def can_be_journalled(name: str) -> bool:
            target = self.path / name
            sizes = [file.stat().st_size for file in (target, earlier[name]) if file and file.exists()]
            is_a_files_place = not target.is_dir() and not any(map(Path.is_file, target.parents))
            return is_a_files_place and target.resolve().is_relative_to(self.path) and sum(sizes) <= _LARGEST_UNDOABLE

        small = {name: copy for name, copy in earlier.items() if can_be_journalled(name)}
        contents = {name: copy.read_bytes() if copy else None for name, copy in small.items()}
        title = f"Put back the outputs as they were before {run}."
        self.write(title, contents, announced=announced, by_owner=True)  # What comes back is no writing of Pulse's.

    def _versions(self, contents: Contents) -> dict[str, list[str | None]]:
        try:
            versions = {name: self._pair(self._read(name), new) for name, new in contents.items()}
        except OSError as error:
            raise InputError(f"Cannot write {listing(list(contents))}: {error.strerror}.") from None
        return {name: pair for name, pair in versions.items() if pair[0] != pair[1]}

    def _pair(self, old: bytes | None, new: bytes | str | None) -> list[str | None]:
        content = new.encode(json.detect_encoding(old or b""), errors="replace") if isinstance(new, str) else new
        return [store_version(old, self.holder), store_version(content, self.holder)]

    def _put(self, versions: Mapping[str, str | None]) -> None:
        drafts.replace({confine(self.path, name): fetch_version(version) for name, version in versions.items()})

    def _real_name(self, name: str) -> str:
        return str(confine(self.path, name).relative_to(self.path))

    def _within(self, name: str) -> str:
        """Its real name, unless it is a link that leads out of the folder."""
        with suppress(Refused):
            return self._real_name(name)
        return name

    def _read(self, name: str) -> bytes | None:
        target = confine(self.path, name)
        return target.read_bytes() if target.exists() else None

    def _version(self, name: str) -> str | None:
        return version_at(confine(self.path, name))


_turn: ContextVar[Folder | None] = ContextVar("turn", default=None)


@contextmanager
def turn_on(workflow_id: str) -> Iterator[Folder]:
    """Waits for the folder. A write that a dead process left half done is rolled back before anyone sees it."""
    if folder := _own_turn(workflow_id):
        yield folder
        return
    with leases.held(leases.folder_lease(workflow_id), waiting="Waiting for a run or a write to end.") as holder:
        folder = Folder(workflow_id, Path(workflows.registration(workflow_id).folder), holder)
        _roll_back_unfinished(folder)
        token = _turn.set(folder)
        try:
            yield folder
        finally:
            _turn.reset(token)


def is_taken(workflow_id: str) -> bool:
    """Whether `turn_on` would have to wait."""
    return not _own_turn(workflow_id) and leases.live(leases.folder_lease(workflow_id)) is not None


def _own_turn(workflow_id: str) -> Folder | None:
    folder = _turn.get()
    return folder if folder and folder.workflow_id == workflow_id else None


def _roll_back_unfinished(folder: Folder) -> None:
    """Nothing runs in the folder until this has worked, so the owner is told if it does not."""
    for change in changes.unfinished(folder.workflow_id):
        try:
            folder.at(change.root).roll_back(change)
        except PulseError as error:
            outbox.raise_alarm(folder.workflow_id, _STUCK, f"Nothing can run. {error}")
            raise
        outbox.clear_alarm(folder.workflow_id, _STUCK)


@contextmanager
def out_of_turn(workflow_id: str, name: str) -> Iterator[Folder]:
    """For one file that no run writes, when its owner should not have to wait for a run to end."""
    with writing():  # No other write can begin or end meanwhile.
        if any(name in change.files for change in changes.unfinished(workflow_id)):
            raise Refused(f"Pulse is changing {name} itself, so nothing was saved. Try again in a moment.")
        yield Folder(workflow_id, Path(workflows.registration(workflow_id).folder), holder="")


@contextmanager
def _explained(doing: str, outcome: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        place = f" ({error.filename})" if error.filename else ""
        raise PulseError(f"Cannot {doing}: {error.strerror}{place}. {outcome}") from None
