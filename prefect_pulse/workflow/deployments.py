"""The names of a workflow's four deployments."""

from typing import Literal

FlowName = Literal["pulse-pass", "pulse-fix", "pulse-run", "pulse-answer"]

PASS: FlowName = "pulse-pass"
FIX: FlowName = "pulse-fix"
RUN: FlowName = "pulse-run"
ANSWER: FlowName = "pulse-answer"

MODULES: dict[FlowName, str] = {PASS: "pulse_pass", FIX: "fix_run", RUN: "workflow_run", ANSWER: "apply_answer"}
"""Each flow is the function of this name, in the module of this name under flows/."""


def deployment_name(flow: FlowName, workflow_id: str) -> str:
    """Each workflow has its own, since a change to a shared one would delete every workflow's future runs."""
    return f"{flow}/{workflow_id}"
