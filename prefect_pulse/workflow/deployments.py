"""The names of a workflow's four deployments."""

from collections.abc import Mapping
from typing import Literal

FlowName = Literal["pulse-pass", "pulse-fix", "pulse-run", "pulse-answer"]

PASS: FlowName = "pulse-pass"
FIX: FlowName = "pulse-fix"
RUN: FlowName = "pulse-run"
ANSWER: FlowName = "pulse-answer"

REVIEWS = (PASS, FIX)
"""These have slots of their own, so that no normal run waits behind them."""

FLOWS: dict[FlowName, str] = {PASS: "pulse_pass", FIX: "fix_run", RUN: "workflow_run", ANSWER: "apply_answer"}
"""Each flow is the function of this name, in the module of this name under flows/."""


def deployment_name(flow: FlowName, workflow_id: str) -> str:
    """Each workflow has its own, since a change to a shared one would delete every workflow's future runs."""
    return f"{flow}/{workflow_id}"


def run_name(flow: FlowName, workflow_id: str, parameters: Mapping[str, object]) -> str:
    """For a flow run that has not started yet. Its flow names it again when it does."""
    if flow == ANSWER:
        return f"Answer to {parameters['decision']}"
    return f"{workflow_id}: {({PASS: 'pass', FIX: 'fix run'}).get(flow) or parameters.get('schedule') or 'run'}"
