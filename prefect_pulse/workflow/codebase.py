"""Where a step's code is: in the workflow's folder, or in a deployment's source."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

from prefect_pulse.workflow.folder import Workflow
from prefect_pulse.workflow.paths import from_folder
from prefect_pulse.workflow.plan import Plan, Step
from prefect_pulse.workflow.privacy import Privacy


class Codebase:
    def __init__(self, workflow: Workflow, step: Step) -> None:
        self._workflow = workflow
        self.is_source = bool(step.deployment and step.source)
        self.root = from_folder(workflow.folder, step.source or "").resolve() if self.is_source else workflow.folder

    @cached_property
    def privacy(self) -> Privacy:
        return _SourcePrivacy(self._workflow, self.root) if self.is_source else Privacy(self._workflow)

    def names(self) -> list[str]:
        """Its public files, less what Pulse has prepared."""
        return [str(path.relative_to(self.root)) for path in self.privacy.public_files(skip="pulse")]


class _SourcePrivacy(Privacy):
    """The same rules, from the source. Either folder may lie within the other, so the workflow's own hold too."""

    def __init__(self, workflow: Workflow, root: Path) -> None:
        super().__init__(replace(workflow, folder=root, plan=Plan()))
        self._own = Privacy(workflow)

    def is_private(self, path: Path) -> bool:
        own = self._own
        is_theirs = path == own._env_file or (path.is_relative_to(own._folder) and own.is_private(path))
        return is_theirs or super().is_private(path)
