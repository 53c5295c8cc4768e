"""A patch: edits to a step's code, bound to the files as they stood when it was tried."""

from collections.abc import Iterator, Mapping
from difflib import unified_diff
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

from prefect_pulse.errors import Refused
from prefect_pulse.workflow.folder import digest
from prefect_pulse.workflow.paths import confine

Proof = Literal["replay", "verify", "regression"]

_LOSSLESS = "surrogateescape"


class Edit(BaseModel):
    """Replaces one exact passage of a file. With old="", makes a new file."""

    model_config = ConfigDict(frozen=True, defer_build=True, extra="forbid")

    path: str
    old: str
    new: str


class Patch(BaseModel):
    """It holds passages and not files, since the rest of an owner's file may hold a credential."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    edits: list[Edit]
    base: dict[str, str | None]
    """The digest of each file before the patch. None means that there was no file."""

    @classmethod
    def on(cls, root: Path, edits: list[Edit]) -> "Patch":
        return cls(edits=edits, base=_versions(root, [edit.path for edit in edits]))

    @property
    def key(self) -> str:
        return digest(self.model_dump_json())

    def builds_on(self, earlier: "Patch") -> bool:
        return self.edits[: len(earlier.edits)] == earlier.edits

    def fits(self, root: Path) -> bool:
        """False once the owner has edited any of its files."""
        try:
            return _versions(root, list(self.base)) == self.base
        except Refused:
            return False

    def before(self, root: Path) -> dict[str, str]:
        return {name: (_read(root, name) or b"").decode(errors=_LOSSLESS) for name in self.base}

    def after(self, root: Path) -> dict[str, str]:
        if not self.fits(root):
            raise Refused("The owner has edited these files meanwhile, and their edit stands. Read them again.")
        texts = self.before(root)
        for edit in self.edits:
            texts[edit.path] = _edited(texts[edit.path], edit)
        return texts

    def files(self, root: Path) -> dict[str, bytes]:
        """What each file is to hold. Every byte outside the passages stays as it was."""
        return {name: text.encode(errors=_LOSSLESS) for name, text in self.after(root).items()}

    def diff(self, root: Path) -> str:
        """As `git apply` and `patch -p1` take it, from the root."""
        return "".join(self._diff(self.before(root), self.after(root)))

    def _diff(self, before: Mapping[str, str], after: Mapping[str, str]) -> Iterator[str]:
        for name, version in self.base.items():
            old = f"a/{name}" if version else "/dev/null"
            for line in unified_diff(_lines(before[name]), _lines(after[name]), old, f"b/{name}"):
                yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"


def _edited(text: str, edit: Edit) -> str:
    if not edit.old:
        if text:
            raise Refused(f"{edit.path} exists, so `old` must be a passage of it.")
        return edit.new
    ending = "\r\n" if "\r\n" in text else "\n"  # A model writes \n, whatever the file has.
    old, new = (passage.replace("\r\n", "\n").replace("\n", ending) for passage in (edit.old, edit.new))
    if text.count(old) != 1 or old == new:
        raise Refused(f"`old` must occur once in {edit.path}, not {text.count(old)} times, and differ from `new`.")
    return text.replace(old, new)


def _lines(text: str) -> list[str]:
    """Only \\n ends a line for git."""
    *whole, last = text.split("\n")
    return [f"{line}\n" for line in whole] + [last] * bool(last)


def _read(root: Path, name: str) -> bytes | None:
    return target.read_bytes() if (target := confine(root, name)).is_file() else None


def _versions(root: Path, names: list[str]) -> dict[str, str | None]:
    return {name: None if (content := _read(root, name)) is None else digest(content) for name in names}
