"""Which of a workflow's files are private: dot files, the `private` globs, and what git ignores."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path

from pathspec import GitIgnoreSpec

from prefect_pulse.errors import InputError, Refused
from prefect_pulse.workflow.folder import OWNER_FILES, WORK, Workflow
from prefect_pulse.workflow.paths import confine, from_folder
from prefect_pulse.workflow.scripts import code_files

Rules = tuple[Path, GitIgnoreSpec]
"""Ignore patterns, and the directory that they are relative to."""


class Privacy:
    def __init__(self, workflow: Workflow) -> None:
        self._workflow = workflow
        self._folder = workflow.folder
        if wrong := [glob for glob in workflow.config.private if not _is_pattern(glob)]:
            raise InputError(f'workflow.json: "private": "{wrong[0]}" is not a pattern. Write it as in .gitignore.')
        self._globs = GitIgnoreSpec.from_lines(workflow.config.private)
        env_file = workflow.config.env_file
        self._env_file = from_folder(self._folder, env_file).resolve() if env_file else None
        self._rules: dict[Path, list[Rules]] = {}
        self._is_ignored_folder = cache(self._is_ignored)

    def readable(self, name: str) -> Path:
        """The real path of a file that a model may see."""
        target = confine(self._folder, name)
        if self.is_private(self._folder / name) or self.is_private(target):
            raise Refused(f"{name} is private.")
        return target

    def is_private(self, path: Path) -> bool:
        return self.is_withheld(path) or (self._is_ignored(path) and not self._is_declared(path))

    def is_withheld(self, path: Path) -> bool:
        """Private even when a step declares it."""
        relative = path.relative_to(self._folder)
        return (
            any(part.startswith(".") for part in relative.parts)
            or path == self._env_file
            or (bool(self._globs.patterns) and self._globs.match_file(_pattern_path(path, self._folder)))
        )

    def public_files(self, skip: str | None = None) -> Iterator[Path]:
        """Every file that is not private, nor a link to somewhere private or outside."""
        skipped = self._folder / skip if skip else None
        for directory, folders, files in os.walk(self._folder):
            below = (Path(directory, name) for name in sorted(folders) if name != "__pycache__")
            folders[:] = [path.name for path in below if not self.is_private(path) and path != skipped]
            for path in (Path(directory, name) for name in sorted(files)):
                target = Path(os.path.realpath(path))
                inside = target.is_relative_to(self._folder) and target.is_file()
                if inside and not any(map(self.is_private, {path, target})):
                    yield path

    @cached_property
    def _declared(self) -> set[Path]:
        names = {*OWNER_FILES, WORK}
        for step in self._workflow.plan.steps:
            names.update(step.needs, step.outputs, code_files(step, self._folder))
        return {self._folder / name for name in names}

    @cached_property
    def _above_declared(self) -> set[Path]:
        return {parent for path in self._declared for parent in path.parents}

    def _is_declared(self, path: Path) -> bool:
        return path in self._above_declared or not self._declared.isdisjoint((path, *path.parents))

    def _is_ignored(self, path: Path) -> bool:
        if path == self._folder:
            return False
        if self._is_ignored_folder(path.parent):  # As in git, no pattern brings back a file from an ignored folder.
            return True
        verdicts = (spec.check_file(_pattern_path(path, base)).include for base, spec in self._rules_in(path.parent))
        return next((verdict for verdict in verdicts if verdict is not None), False)

    def _rules_in(self, directory: Path) -> list[Rules]:
        """The ignore files that apply in a directory, nearest first."""
        if directory not in self._rules:
            outer = self._repository_rules() if directory == self._folder else self._rules_in(directory.parent)
            every = [(directory, _read_patterns(directory / ".gitignore")), *outer]
            self._rules[directory] = [(base, spec) for base, spec in every if spec.patterns]
        return self._rules[directory]

    def _repository_rules(self) -> list[Rules]:
        """What an enclosing repository ignores, short of the workflow folder as a whole."""
        root = next((path for path in (self._folder, *self._folder.parents) if (path / ".git").exists()), None)
        if root is None:
            return []
        files = [(parent, parent / ".gitignore") for parent in self._folder.parents if parent.is_relative_to(root)]
        files += [(root, root / ".git/info/exclude"), (root, _global_ignore_file(root))]
        return [(base, self._within_folder(_read_patterns(file), base)) for base, file in files]

    def _within_folder(self, spec: GitIgnoreSpec, base: Path) -> GitIgnoreSpec:
        any_file = str((self._folder / "\0").relative_to(base))
        return GitIgnoreSpec([pattern for pattern in spec.patterns if not pattern.match_file(any_file)])


def _pattern_path(path: Path, base: Path) -> str:
    return f"{path.relative_to(base)}{'/' if path.is_dir() else ''}"


def _read_patterns(file: Path) -> GitIgnoreSpec:
    lines = file.read_text(encoding="utf-8-sig", errors="replace").splitlines() if file.is_file() else []
    # To git the two are the same, but pathspec takes "data/**" to match the folder itself too.
    lines = [f"{line}/*" if line.endswith("/**") else line for line in lines]
    return GitIgnoreSpec.from_lines(filter(_is_pattern, lines))  # git too passes over a line that is not one


def _is_pattern(line: str) -> bool:
    try:
        GitIgnoreSpec.from_lines([line])
    except (ValueError, re.error):
        return False
    return True


def _global_ignore_file(repository: Path) -> Path:
    default = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "git/ignore").expanduser()
    if not shutil.which("git"):
        return default
    ask = ["git", "config", "--path", "--default", str(default), "core.excludesFile"]
    return Path(subprocess.run(ask, cwd=repository, capture_output=True, text=True, check=False).stdout.strip())
