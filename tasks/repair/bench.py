"""Where the trials of one step take place. Each has a fresh copy of its own, and runs in the sandbox."""

import shlex
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from pathlib import Path, PurePosixPath

from prefect_pulse.ledger import repairs
from prefect_pulse.ledger.runs import StepResult
from prefect_pulse.ledger.tables import Run
from prefect_pulse.policy.patches import Patch
from prefect_pulse.tasks import files
from prefect_pulse.tasks.liveness import stop_if_cancelled
from prefect_pulse.tasks.sandbox.clean_copy import clean_copy, copy_of
from prefect_pulse.tasks.secrets import Secrets
from prefect_pulse.tasks.steps.evidence import Evidence
from prefect_pulse.tasks.steps.setting import Setting
from prefect_pulse.tasks.steps.step import perform
from prefect_pulse.workflow.codebase import Codebase
from prefect_pulse.workflow.folder import Workflow
from prefect_pulse.workflow.plan import Step
from prefect_pulse.workflow.scripts import entry_files, interpreter_of

LONGEST_TRIAL = timedelta(minutes=10)
_FINDS_PREFECT = "import importlib.util as it; assert it.find_spec('prefect')"


@dataclass(frozen=True)
class Bench:
    workflow: Workflow
    step: Step
    secrets: Secrets
    base: Path
    """A clean copy of the step's code as the owner has it. No trial runs in it."""
    in_force: Mapping[str, Patch]

    @cached_property
    def code(self) -> Codebase:
        return Codebase(self.workflow, self.step)

    @property
    def root(self) -> Path:
        return self.code.root

    @contextmanager
    def copy(self, patch: Patch | None = None, more: Mapping[str, bytes] | None = None) -> Iterator[Path]:
        with copy_of(self.base, {**(patch.files(self.root) if patch else {}), **(more or {})}, self.secrets) as copy:
            yield copy

    def replay(self, step: Step, copy: Path, patch: Patch | None) -> StepResult:
        """Just as a real run would go, checks and all."""
        assert self.workflow.is_harmless(step)
        return perform(_bounded(step), self._setting(copy), patch)

    def run(self, command: str, copy: Path, online: bool) -> StepResult:
        evidence, step = Evidence(self.secrets.redact), _bounded(self.step)
        step = step if online else step.model_copy(update={"hosts": []})
        trouble = self._setting(copy).run_command(command, step, evidence.feed)
        evidence.close()
        return evidence.result_of_exit(trouble)

    def python(self, arguments: str) -> str:
        """A command for the step's own interpreter, with the step's modules on its import path."""
        scripts = [] if self.step.deployment else entry_files(self.step, self.root)
        folders = dict.fromkeys([".", "src", *(str(PurePosixPath(name).parent) for name in scripts)])
        path = ":".join(str(self.root / name) for name in folders)
        return f"PYTHONPATH={shlex.quote(path)} {shlex.quote(self._interpreter)} {arguments}"

    @cached_property
    def _interpreter(self) -> str:
        """A deployment may run anywhere. Where its source has no environment, Pulse's own at least has Prefect."""
        has_its_own = not self.step.deployment or any((self.root / name).is_dir() for name in (".venv", "venv"))
        if (
            has_its_own
            or self.run(f"python3 -c {shlex.quote(_FINDS_PREFECT)}", self.base, False).verdict.status == "ok"
        ):
            return interpreter_of(self.step)
        return sys.executable

    def _setting(self, copy: Path) -> Setting:
        stop_if_cancelled()
        unrecorded = Run(workflow_id=self.workflow.id, origin="extra")
        return Setting(self.workflow, unrecorded, copy, self.secrets, {}, is_trial=True)


@contextmanager
def bench_for(workflow: Workflow, step: Step, secrets: Secrets) -> Iterator[Bench]:
    """The folder is held only while it is copied, so a trial delays no normal run."""
    with ExitStack() as stack:
        with files.turn_on(workflow.id):
            base = stack.enter_context(clean_copy(workflow, Codebase(workflow, step), secrets, {}))
        patches = {name: repair.patch for name, repair in repairs.in_force(workflow.id).items()}
        yield Bench(workflow, step, secrets, base, patches)


def _bounded(step: Step) -> Step:
    return step.model_copy(update={"timeout": min(step.timeout, LONGEST_TRIAL)})
