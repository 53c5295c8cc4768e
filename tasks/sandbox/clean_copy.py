"""A scratch copy for the sandbox. Beyond having no private file, its code has every credential blanked."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from stat import S_ISREG

from prefect_pulse.policy.patchable import MAX_BYTES
from prefect_pulse.tasks.sandbox.scratch import copy_public, lay_over, spare_folder
from prefect_pulse.tasks.secrets import Secrets
from prefect_pulse.workflow.codebase import Codebase
from prefect_pulse.workflow.folder import Workflow
from prefect_pulse.workflow.scripts import is_code

Stamps = dict[str, tuple[int, int]]

_SETTINGS = {".toml", ".yaml", ".yml", ".ini", ".cfg", ".conf", ".env", ".json"}


@contextmanager
def clean_copy(workflow: Workflow, code: Codebase, secrets: Secrets, files: Mapping[str, bytes]) -> Iterator[Path]:
    """With `files` laid over it. A step's declared data is not blanked, or it would make something else of it."""
    names = {name for step in workflow.plan.steps for name in (*step.needs, *step.outputs)}
    with spare_folder() as copy:
        data = {copy / name for name in names}
        for file in copy_public(workflow, code.root, code.privacy, copy):
            if is_code(file.name) or (file.suffix in _SETTINGS and data.isdisjoint((file, *file.parents))):
                _blank(file, code.root / file.relative_to(copy), secrets)
        _lay_over_blanked(copy, files, secrets)
        yield copy


def _lay_over_blanked(copy: Path, files: Mapping[str, bytes], secrets: Secrets) -> None:
    lay_over(copy, {name: secrets.blank(content) for name, content in files.items()})


def _blank(file: Path, original: Path, secrets: Secrets) -> None:
    if file.stat().st_size <= MAX_BYTES and (blanked := secrets.blank(raw := file.read_bytes())) != raw:
        file.unlink()  # It may be read-only.
        file.write_bytes(blanked)
        shutil.copystat(original, file)


@contextmanager
def copy_of(base: Path, files: Mapping[str, bytes], secrets: Secrets) -> Iterator[Path]:
    """Another copy of a clean one, with these files laid over it."""
    with spare_folder() as copy:
        shutil.copytree(base, copy, symlinks=True, dirs_exist_ok=True)
        _lay_over_blanked(copy, files, secrets)
        yield copy


def with_credentials_blanked(folder: Path, copy: Path, files: Stamps) -> list[str]:
    """Of the copy's files of settings."""

    def stars(file: Path) -> int:
        return file.read_bytes().count(b"****") if file.is_file() else 0

    settings = (name for name, (_, size) in files.items() if Path(name).suffix in _SETTINGS and size <= MAX_BYTES)
    return [name for name in settings if (blanked := stars(copy / name)) and blanked > stars(folder / name)]


def stamps(copy: Path) -> Stamps:
    """Of its plain files. A link that sandboxed code has made could lead anywhere, so none is followed."""
    paths = (f"{folder}/{name}" for folder, _, names in os.walk(copy) for name in names)
    stats = {path.removeprefix(f"{copy}/"): os.lstat(path) for path in paths}
    return {name: (it.st_ctime_ns, it.st_size) for name, it in stats.items() if S_ISREG(it.st_mode)}
