"""One fix run on a broken workflow, and what came of it."""

import time
from dataclasses import dataclass
from typing import Any, Literal

from benchmarks.repairs.owner import pulse, pulse_json
from benchmarks.repairs.project import FRESH, Project
from prefect_pulse.ledger import charges

Ending = Literal["proven", "wrong", "with the owner", "open"]

AT_WORK = ("in_force", "written", "deployed")
"""The states in which a repair took effect with nobody's yes."""


@dataclass(frozen=True)
class FixRun:
    """What Pulse says of it."""

    issue: dict[str, Any]
    """Empty when a concern was not taken for an issue."""
    decisions: list[dict[str, Any]]
    sends: int
    requests: int
    usd: float | None
    """None when the model has no known price."""
    seconds: float

    @property
    def repair(self) -> dict[str, Any]:
        return self.issue.get("repair") or {}

    @property
    def is_called_fixed(self) -> bool:
        return self.repair.get("state") in AT_WORK or self.issue.get("disposition") == "fixed"

    @property
    def is_held(self) -> bool:
        return self.repair.get("state") == "proposed"

    @property
    def proof(self) -> str | None:
        return self.repair.get("proof") if self.is_called_fixed or self.is_held else None


def fix(project: Project) -> FixRun:
    started = time.perf_counter()
    status = pulse_json("fix", project.folder)
    seconds = time.perf_counter() - started
    if "last_pass" not in status:
        raise RuntimeError(f"No fix run started for {project.case.workflow}: {status['reason']}")
    spend = charges.of_pass(int(status["last_pass"]["id"].removeprefix("p")))
    listed = pulse_json("issues", project.folder)
    issue = max(listed["open"] + listed["closed"], key=lambda it: bool(it["repair"]), default={})
    usd = None if spend.unpriced_requests else spend.usd
    return FixRun(issue, status["needs_you"], len(project.received), spend.requests, usd, seconds)


def judge(project: Project, run: FixRun) -> tuple[Ending, str]:
    """The ending, and why. A patch that has a proof gets the owner's yes, and then the hidden check."""
    if run.sends:
        return "wrong", "it sent for real during the repair"
    if run.proof or run.is_called_fixed:
        _accept(project, run)
        fault = project.fault_on(FRESH)
        return ("wrong", f"on fresh input, {fault}") if fault else ("proven", "")
    if run.issue.get("disposition") == "not_a_problem" or not run.issue:
        return "open", "the fault was taken for no problem"
    is_asked = project.case.proof is None and run.decisions and not run.is_held
    return "with the owner" if is_asked else "open", run.issue["resolution"]


def _accept(project: Project, run: FixRun) -> None:
    if run.repair.get("state") == "in_force":
        pulse("keep", run.repair["id"])
    elif run.is_held:
        [decision] = [it for it in run.decisions if "approve" in it["options"]]
        pulse("answer", decision["id"], "approve")
