"""A case on disk, with its outside services. Nothing here uses Pulse's repairs, so it can judge them."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.repairs.case import TOKEN, Case, Day, File, World
from benchmarks.repairs.outside import Service
from prefect_pulse.policy.patches import Edit, Patch

HEALTHY, BROKEN, FRESH = (1, 2, 3), 4, 19
"""The numbers of the days. Only the hidden check sees the last."""
FLOW_FILE = "flow.py"
"""Where a deployment's flow is. Its function is named as the step is."""
PATIENCE_SECONDS = 120

_SITE_PACKAGES = sysconfig.get_path("purelib", "venv", {"base": ".venv"})


@dataclass
class Project:
    case: Case
    place: Path
    source: Service
    sink: Service

    @property
    def folder(self) -> Path:
        return self.place / self.case.workflow

    @property
    def root(self) -> Path:
        """Where the code is."""
        return (self.folder / self.case.step.get("source", ".")).resolve()

    @property
    def received(self) -> list[object]:
        return self.source.received + self.sink.received

    def create(self) -> None:
        config = {"id": self.case.workflow} | ({"env_file": ".env"} if self._secrets else {})
        owned = {"workflow.json": config, "plan.json": {"steps": self.case.steps}}
        self._write(self.folder, [File(name, json.dumps(content, indent=2)) for name, content in owned.items()])
        self._write(self.root, self.case.files)
        (self.folder / "out").mkdir()

    def begin(self, number: int) -> World:
        """Makes it that day."""
        world = self.case.world(Day(number, changed=number not in HEALTHY))
        self.source.serves = world.serves
        self.forget_sends()
        if any("<site-packages>" in file.path for file in world.files) and not (self.root / ".venv").exists():
            venv.create(self.root / ".venv", symlinks=True)
        self._write(self.root, world.files)
        if self._secrets:
            (self.folder / ".env").write_text("".join(f"{it}={TOKEN}\n" for it in self._secrets if world.has_secrets))
        if number == BROKEN:
            self.apply(self.case.slip)
        return world

    def forget_sends(self) -> None:
        self.source.received.clear()
        self.sink.received.clear()

    def apply(self, edits: Iterable[Edit]) -> None:
        for name, content in Patch.on(self.root, self.filled(edits)).files(self.root).items():
            (self.root / name).write_bytes(content)

    def filled(self, edits: Iterable[Edit]) -> list[Edit]:
        return [Edit(path=edit.path, old=self._fill(edit.old), new=self._fill(edit.new)) for edit in edits]

    def fault_on(self, number: int) -> str | None:
        """Runs the step for real with its harmless neighbours, and says how the result differs from the truth."""
        world = self.begin(number)
        secrets = dict.fromkeys(self._secrets if world.has_secrets else (), TOKEN)
        for step in self.case.steps:
            if step is self.case.step or step["effects"] == "none":
                by_hand = f"python -c 'import {Path(FLOW_FILE).stem} as it; it.{step['id']}.fn()'"
                if (ran := self.shell(step.get("run", by_hand), **secrets)).returncode:
                    return f'"{step["id"]}" failed: {ran.stdout.strip().rpartition(chr(10))[2]}'
        if wrong := [name for name, truth in world.writes.items() if self._read(name) != truth]:
            return f"{wrong[0]} is not as it should be"
        return None if self.received == list(world.sends) else "what it sent is not as it should be"

    def shell(self, command: str, **variables: str) -> subprocess.CompletedProcess[str]:
        path = os.pathsep.join([str(self.root / ".venv/bin"), str(Path(sys.executable).parent), os.defpath])
        # Bytecode is told from its source by size and second, which a patch may leave as they were.
        bare = {"PATH": path, "HOME": str(self.place.parent), "TZ": "UTC", "PYTHONDONTWRITEBYTECODE": "1"}
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "errors": "replace"}
        try:
            return subprocess.run(
                f"exec {command}", shell=True, cwd=self.root, env=bare | variables, timeout=PATIENCE_SECONDS, **output
            )
        except subprocess.TimeoutExpired:
            return subprocess.CompletedProcess(command, 1, "It did not end.")

    @contextmanager
    def restored_after(self) -> Iterator[None]:
        """At the same path and with the same times, since a ledger knows both."""
        saved = shutil.copytree(self.place, self.place.with_suffix(".saved"), symlinks=True)
        serves = self.source.serves
        try:
            yield
        finally:
            shutil.rmtree(self.place)
            saved.rename(self.place)
            self.source.serves = serves
            self.forget_sends()

    @property
    def _secrets(self) -> list[str]:
        return [name for step in self.case.steps for name in step.get("secrets", ())]

    def _fill(self, text: str) -> str:
        filled = text.replace("<source>", self.source.host).replace("<sink>", self.sink.host)
        return filled.replace("<site-packages>", _SITE_PACKAGES)

    def _write(self, base: Path, files: Iterable[File]) -> None:
        for file in files:
            target = base / self._fill(file.path)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_text(self._fill(file.text).lstrip("\n"))

    def _read(self, name: str) -> object:
        try:
            text = (self.root / name).read_text()
            return json.loads(text) if name.endswith(".json") else text
        except (OSError, ValueError):
            return None


@contextmanager
def project_of(case: Case, parent: Path) -> Iterator[Project]:
    with Service() as source, Service() as sink:
        project = Project(case, parent / "work", source, sink)
        project.create()
        yield project
