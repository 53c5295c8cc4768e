"""Where, and with what, the steps of one run are run."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from prefect_pulse.ledger.tables import Run
from prefect_pulse.tasks.secrets import Secrets
from prefect_pulse.tasks.steps.process import environment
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

    def params_of(self, step: Step) -> Parameters:
        return step.params_with(self.params)

    def variables(self, step: Step) -> dict[str, str]:
        """Parameters travel as variables and are never put into the command, so they stay text."""
        own = {"PULSE_NEEDS": "\n".join(step.needs), "PULSE_OUTPUTS": "\n".join(step.outputs)}
        for name, value in self.params_of(step).items():
            own[f"PULSE_PARAM_{name.upper()}"] = value if isinstance(value, str) else json.dumps(value)
        return environment(
            self.workflow.folder, self.secrets.settings(step.variables) | own | self.secrets.values(step.secrets)
        )
