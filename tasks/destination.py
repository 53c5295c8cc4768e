"""Where backups and published outputs go: a folder, an fsspec URL or a block."""

import os
import posixpath
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, Literal

from prefect_pulse.errors import InputError, PulseError
from prefect_pulse.policy.redaction import Redactor
from prefect_pulse.wording import one_line
from prefect_pulse.workflow.folder import CONFIG, Workflow

BLOCK_PREFIX = "pulse-destination/"

Purpose = Literal["backup", "publish"]


class Destination:
    def __init__(self, workflow: Workflow, purpose: Purpose, to: str) -> None:
        from fsspec import url_to_fs
        from fsspec.implementations.local import LocalFileSystem

        url, options = _from_block(to) if to.startswith(BLOCK_PREFIX) else (to, {})
        self._place = f'{CONFIG}: "{purpose}"'
        self._redact = Redactor([*_texts(options), *url.split("?", 1)[1:]])
        # One name will do, since its writers take turns, and the next of them clears up after a kill.
        self._draft = f".pulse-{purpose}-{workflow.id}"
        self.name = self._redact(to).rstrip("/")
        """Fit to be shown."""
        with self._explained("use"):
            address = url if "://" in url else str(workflow.folder / Path(url).expanduser())
            self._store, self._root = url_to_fs(address, **options)
        self.folder = Path(self._root).resolve() if isinstance(self._store, LocalFileSystem) else None
        """Where it is, if it is on this machine."""
        if self.folder == workflow.folder:
            raise InputError(f'{self._place}: "to" is the workflow folder itself. Name another folder.')
        if self.folder:
            self.name = str(self.folder)

    @contextmanager
    def writing(self, name: str, owner_only: bool = False) -> Iterator[BinaryIO]:
        """The file gets its name only once it is whole."""
        target = posixpath.join(self._root, name)
        # At the top, since fsspec would take a folder such as "[2027]" in its path for a pattern when moving it.
        draft = posixpath.join(self._root, self._draft)
        with self._explained(f"write {name} to"):
            if self._store.isdir(target):
                raise IsADirectoryError("a folder has that name")
            self._store.makedirs(posixpath.dirname(target), exist_ok=True)
            try:
                with self._store.open(draft, "wb") as file:
                    if self.folder and owner_only:
                        os.fchmod(file.fileno(), 0o600)
                    yield file
                    if self.folder:
                        file.flush()
                        os.fsync(file.fileno())
                self._store.mv(draft, target)
            except BaseException:
                with suppress(Exception):
                    self._store.rm_file(draft)
                raise

    def discard_draft(self) -> None:
        """The one that a kill has left at the top."""
        self.remove(self._draft)

    def names(self) -> list[str]:
        with self._explained("list"):
            self._store.invalidate_cache()
            entries = self._store.ls(self._root, detail=True)
        return sorted(posixpath.basename(entry["name"]) for entry in entries if entry["type"] == "file")

    def remove(self, name: str) -> None:
        with self._explained(f"remove {name} from"):
            self._store.rm_file(posixpath.join(self._root, name))

    @contextmanager
    def _explained(self, doing: str) -> Iterator[None]:
        try:
            yield
        except PulseError:
            raise
        except Exception as error:  # Each kind of storage has errors of its own.
            cause = self._redact(getattr(error, "strerror", None) or str(error) or type(error).__name__)
            problem = f"cannot {doing} {self.name}: {one_line(cause, 200).rstrip('.')}"
            raise PulseError(f'{self._place}: {problem}. Mend that, or change "to".') from None


def _from_block(reference: str) -> tuple[str, dict[str, Any]]:
    from prefect_pulse.blocks import PulseDestination
    from prefect_pulse.blocks.saved import saved

    block = saved(PulseDestination, reference)
    return block.url, block.storage_options.get_secret_value()


def _texts(option: object) -> list[str]:
    if isinstance(option, dict):
        return [text for value in option.values() for text in _texts(value)]
    return [option] if isinstance(option, str) else []
