"""Where, and with what, the steps of one run are run."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from prefect_pulse.ledger.tables import Run
from prefect_pulse.tasks.process import environment, run_command
from prefect_pulse.tasks.sandbox.isolation import Sandbox, Traced
from prefect_pulse.tasks.secrets import Secrets
from prefect_pulse.workflow.codebase import Codebase
from prefect_pulse.workflow.folder import Workflow
from prefect_pulse.workflow.plan import Parameters, Step


@dataclass(frozen=True)
class Setting:
    workflow: Workflow
    run: Run
    folder: Path
    """The workflow's folder, or a scratch copy of it."""
    secrets: Secrets
    params: Parameters
    variants: Mapping[str, str] = field(default_factory=dict)
    """The wording of each rule that is under test."""
    is_trial: bool = False
    """Every command runs in the sandbox, with no secret."""

    def params_of(self, step: Step) -> Parameters:
        return step.params_with(self.params)

    def run_command(self, command: str, step: Step, feed: Callable[[bytes], None]) -> str | None:
        seconds = step.timeout.total_seconds()
        if self.is_trial:
            return self._sandbox(step).run(command, self._variables(step), seconds, feed)
        variables = environment(self.workflow.folder, self._variables(step) | self.secrets.values(step.secrets))
        return run_command(command, self.folder, variables, seconds, feed)

    def trace(self, step: Step, feed: Callable[[bytes], None]) -> Traced:
        """The step's own command, in the sandbox."""
        return self._sandbox(step).trace(step.run or "", self._variables(step), step.timeout.total_seconds(), feed)

    def _sandbox(self, step: Step) -> Sandbox:
        return Sandbox(self.folder, Codebase(self.workflow, step).root, step.hosts)

    def _variables(self, step: Step) -> dict[str, str]:
        """Parameters travel as variables and are never put into the command, so they stay text."""
        own = {"PULSE_NEEDS": "\n".join(step.needs), "PULSE_OUTPUTS": "\n".join(step.outputs)}
        for name, value in self.params_of(step).items():
            own[f"PULSE_PARAM_{name.upper()}"] = value if isinstance(value, str) else json.dumps(value)
        return self.secrets.settings(step.variables) | own
