"""A throwaway copy of a workflow's folder, with no private file in it."""

import shutil
from pathlib import Path

from prefect_pulse.errors import Refused
from prefect_pulse.workflow.folder import WORK, Workflow
from prefect_pulse.workflow.privacy import Privacy

MAX_BYTES = 1_000_000_000
MAX_RESULT_BYTES = 50_000_000


class Scratch:
    def __init__(self, workflow: Workflow, path: Path) -> None:
        self.path = path
        self._origin, self._origin_privacy = workflow.folder, Privacy(workflow)
        needs = [workflow.folder / need for step in workflow.plan.steps for need in step.needs]
        files = [
            file
            for file in self._origin_privacy.public_files()
            if not file.is_relative_to(workflow.folder / WORK) or any(map(file.is_relative_to, needs))
        ]
        if sum(file.stat().st_size for file in files) > MAX_BYTES:
            raise Refused('The folder is over 1 GB, too large to copy for an extra run. List bulky files as "private".')
        for file in files:
            copy = path / file.relative_to(workflow.folder)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(file, copy)
        for output in workflow.producers:
            (path / output).parent.mkdir(parents=True, exist_ok=True)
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


def read_within_limit(folder: Path, files: list[Path]) -> dict[str, bytes]:
    contents, room = {}, MAX_RESULT_BYTES
    for file in sorted(files, key=lambda file: file.stat().st_size):
        room -= file.stat().st_size
        if room >= 0:
            contents[str(file.relative_to(folder))] = file.read_bytes()
    return contents
