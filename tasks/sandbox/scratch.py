"""A throwaway copy of a workflow's folder, with no private file in it."""

import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from prefect_pulse.errors import Refused
from prefect_pulse.ledger import leases
from prefect_pulse.settings import home
from prefect_pulse.tasks.sandbox.leftovers import remove_traps
from prefect_pulse.workflow.folder import WORK, Workflow
from prefect_pulse.workflow.paths import confine
from prefect_pulse.workflow.plan import Step
from prefect_pulse.workflow.privacy import Privacy
from prefect_pulse.workflow.scripts import code_files, source_of

MAX_BYTES = 1_000_000_000
MAX_RESULT_BYTES = 50_000_000
_SCRATCH = "scratch-"
INSTALLED = (".venv", "venv", "node_modules")
"""Libraries that a step runs on. They are linked to, not copied."""


class Scratch:
    def __init__(self, workflow: Workflow, path: Path, stand_ins: Mapping[str, bytes] | None = None) -> None:
        self.path = path
        self._origin, self._origin_privacy = workflow.folder, Privacy(workflow)
        copy_public(workflow, workflow.folder, self._origin_privacy, path)
        lay_over(path, stand_ins or {})
        for name in (name for name in INSTALLED if (workflow.folder / name).is_dir() and not (path / name).exists()):
            (path / name).symlink_to(workflow.folder / name)
        self._privacy = Privacy(Workflow(path, workflow.config, workflow.plan, workflow.soul))
        self._copied = self._stamps()

    def written(self) -> dict[str, bytes]:
        """What has been written in the copy since it was made, up to 50 MB."""
        fresh = [file for file, stamp in self._stamps().items() if self._copied.get(file) != stamp]
        return read_within_limit(self.path, [file for file in fresh if not self._would_be_private(file)])

    def _would_be_private(self, file: Path) -> bool:
        """The copy has no .gitignore, so the folder itself is asked."""
        return self._origin_privacy.is_private(self._origin / file.relative_to(self.path))

    def _stamps(self) -> dict[Path, int]:
        return {file: file.stat().st_mtime_ns for file in self._privacy.public_files()}


@contextmanager
def spare_folder(within: Path | None = None) -> Iterator[Path]:
    with (
        leases.held(leases.own_lease("scratch")) as holder,
        TemporaryDirectory(prefix=scratch_name(holder), dir=within or home()) as path,
    ):
        yield Path(path).resolve()


def desks() -> Path:
    """Where each running sandbox has a spare folder for Pulse's own files, such as the step's variables."""
    (place := home() / "sandboxes").mkdir(exist_ok=True)
    return place


def scratch_name(holder: str) -> str:
    """How the name starts of a file or a folder that is needed only while this holder has its lease."""
    return f"{_SCRATCH}{holder}-"


def remove_abandoned(place: Path) -> None:
    found = list(place.glob(f"{_SCRATCH}*"))  # Before the leases are read, since a lease is taken first.
    in_use = tuple(scratch_name(lease.holder) for lease in (leases.all_live() if found else ()))
    for path in (path for path in found if not path.name.startswith(in_use)):
        if path.is_dir() and not path.is_symlink():
            remove_traps(path)  # It unlocks what sandboxed code has locked.
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink(missing_ok=True)


def copy_public(workflow: Workflow, root: Path, privacy: Privacy, to: Path) -> list[Path]:
    """Of the workflow's folder or a step's source. What Pulse has prepared stays behind, unless a step needs it."""
    needs = [workflow.folder / need for step in workflow.plan.steps for need in step.needs]
    files = [
        file
        for file in privacy.public_files()
        if not file.is_relative_to(workflow.folder / WORK) or any(map(file.is_relative_to, needs))
        if not any(part in INSTALLED for part in file.relative_to(root).parts[:1])
    ]
    if sum(file.stat().st_size for file in files) > MAX_BYTES:
        raise Refused('The folder is over 1 GB, too large for a scratch copy. List bulky files as "private".')
    for output in workflow.producers if root == workflow.folder else ():
        is_folder = (root / output).is_dir() and not privacy.is_private(root / output)
        (to / output if is_folder else (to / output).parent).mkdir(parents=True, exist_ok=True)
    copies = [to / file.relative_to(root) for file in files]
    for file, copy in zip(files, copies, strict=True):
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(file, copy)
    return copies


def lay_over(copy: Path, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        target = confine(copy, name)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content)


def require_relocatable(workflow: Workflow, steps: list[Step]) -> None:
    """A step that names its folder in full would write in the real one, even when run from a copy."""
    folder, names = workflow.folder, [str(workflow.folder)]
    if folder != Path.home() and folder.is_relative_to(Path.home()):
        names += [f"{start}/{folder.relative_to(Path.home())}" for start in ("~", "$HOME", "${HOME}")]
    # Its own interpreter may be named in full.
    in_full = re.compile(rf"(?:{'|'.join(map(re.escape, names))})(?![\w.-]|/\.?venv/)")
    for step in steps:
        texts = [step.run or "", *step.checks, *(source_of(folder / name) for name in code_files(step, folder))]
        if any(map(in_full.search, texts)):
            raise Refused(f'Step "{step.id}" names its folder by its full path, so it cannot be run in a copy.')


def read_within_limit(folder: Path, files: list[Path]) -> dict[str, bytes]:
    contents, room = {}, MAX_RESULT_BYTES
    for file in sorted(files, key=lambda file: file.stat().st_size):
        room -= file.stat().st_size
        if room >= 0:
            contents[str(file.relative_to(folder))] = file.read_bytes()
    return contents
