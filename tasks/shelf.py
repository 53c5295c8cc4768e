"""Copies of files that are about to be overwritten, kept in the journal until they have been put back."""

import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath

from pydantic import BaseModel

from prefect_pulse.tasks import drafts
from prefect_pulse.workflow.paths import files_at

_PIECE = 1 << 20


class Shelved(BaseModel):
    """Files or folders. A step's record of what it has sent is never put back, or the next run would send it again."""

    paths: list[str] = []
    records: list[str] = []
    maybe_records: list[str] = []
    """One of these is a record if it was appended to, or if it is not `needed`."""
    needed: list[str] = []
    stand_ins: list[str] = []
    """Never records."""


class Shelf:
    """It holds all that is needed to put the files back, so any process can, even with plan.json unreadable."""

    def __init__(self, folder: Path, place: Path) -> None:
        self._folder, self._place = folder, place
        self._copies, self._label = self._place / "files", self._place / "label.json"

    def stock(self, shelved: Shelved) -> None:
        """The label is written last and removed first, so a shelf that has one is whole."""
        for name in _names(self._folder, shelved):
            drafts.write(self._copies / name, self._folder / name, like=self._folder / name)
        draft = self._label.with_suffix(".draft")
        drafts.write(draft, shelved.model_dump_json().encode(), like=self._label)
        draft.replace(self._label)

    def places(self) -> list[Path]:
        """Where something may have been written."""
        shelved = self._shelved()
        return [self._folder / name for name in (*shelved.paths, *shelved.stand_ins, *_names(self._folder, shelved))]

    def to_put_back(self) -> dict[str, Path | None]:
        """Each file that has been written or removed since, and its copy. None for one that is new."""
        shelved = self._shelved()
        then, now = _names(self._copies, shelved), _names(self._folder, shelved)
        written = {
            name for name in now if name not in then or _stamp(self._folder / name) != _stamp(self._copies / name)
        }
        names = (then - now) | {name for name in written if not self._is_a_record(name, shelved)}
        return {name: self._copies / name if name in then else None for name in sorted(names)}

    def put_back(self, copies: Mapping[str, Path | None]) -> None:
        """New files go first, which makes room, and the way for a folder that had become a file or the reverse."""
        drafts.replace({self._folder / name: None for name, copy in copies.items() if copy is None})
        earlier = {self._folder / name: copy for name, copy in copies.items() if copy}
        for folder in filter(Path.is_dir, earlier):
            for empty in (*sorted(folder.rglob("*"), reverse=True), folder):
                empty.rmdir()
        drafts.replace(earlier)
        self.clear()

    def clear(self) -> None:
        self._label.unlink(missing_ok=True)
        shutil.rmtree(self._place, ignore_errors=True)

    def _shelved(self) -> Shelved:
        return Shelved.model_validate_json(self._label.read_bytes()) if self._label.exists() else Shelved()

    def _is_a_record(self, name: str, shelved: Shelved) -> bool:
        def is_under(paths: Iterable[str]) -> bool:
            return any(map(PurePosixPath(name).is_relative_to, paths))

        if is_under(shelved.stand_ins) or not is_under(shelved.records + shelved.maybe_records):
            return False
        return is_under(shelved.records) or not is_under(shelved.needed) or self._was_appended_to(name)

    def _was_appended_to(self, name: str) -> bool:
        copy = self._copies / name
        if not (copy.is_file() and copy.stat().st_size):
            return False
        with copy.open("rb") as earlier, (self._folder / name).open("rb") as later:
            return all(later.read(len(piece)) == piece for piece in iter(lambda: earlier.read(_PIECE), b""))


def _names(root: Path, shelved: Shelved) -> set[str]:
    return {str(file.relative_to(root)) for path in shelved.paths + shelved.stand_ins for file in files_at(root / path)}


def _stamp(file: Path) -> tuple[int, int]:
    return file.stat().st_mtime_ns, file.stat().st_size
