"""One patch on trial for one fault, and what the proofs share."""

from dataclasses import dataclass, field
from pathlib import Path

from prefect_pulse.errors import Refused
from prefect_pulse.ledger import shapes
from prefect_pulse.ledger.runs import StepResult
from prefect_pulse.policy.faults import Fault
from prefect_pulse.policy.objections import Objections
from prefect_pulse.policy.patches import Patch, Proof
from prefect_pulse.policy.runs import GOOD
from prefect_pulse.policy.shapes import compare
from prefect_pulse.tasks.repair.bench import Bench
from prefect_pulse.tasks.steps import outputs
from prefect_pulse.workflow.plan import Step

LOG_CHARACTERS = 1200


@dataclass
class Trial:
    bench: Bench
    fault: Fault
    patch: Patch
    skips: bool = False
    """The patch passes over some records."""
    proof: Proof | None = None
    seen: list[str] = field(default_factory=list)
    """What code saw, in sentences."""
    doubts: list[str] = field(default_factory=list)

    @property
    def unpatched(self) -> Patch | None:
        """What the step runs with today."""
        return self.bench.in_force.get(self.bench.step.id)

    def shows(self, result: StepResult) -> bool:
        return self.fault.shows_in(result.verdict, "\n".join([result.excerpt, *result.concerns]))

    def require_gone(self, result: StepResult, subject: str) -> None:
        if self.shows(result):
            raise refusal(f"After the patch, {subject} still shows the fault.", result)
        if result.verdict.status not in GOOD:
            raise refusal(f"After the patch, {subject} {result.verdict.reason}.", result)

    def weigh(self, objections: Objections) -> None:
        self.doubts += [doubt for doubt in objections.or_refuse() if doubt not in self.doubts]

    def weigh_outputs(self, step: Step, copy: Path) -> None:
        """Against its last good runs or, where none is on record, the files that it has left in the folder."""
        bench = self.bench
        left = outputs.shapes(bench.workflow, bench.base, step, bench.secrets)
        for name, now in outputs.shapes(bench.workflow, copy, step, bench.secrets).items():
            earlier = shapes.earlier(bench.workflow.id, step.id, name) or [left[name]] * (left[name].size > 4)
            self.weigh(compare(name, now, earlier, self.skips))


def refusal(why: str, result: StepResult) -> Refused:
    return Refused(f"{why}\nIts output ended:\n{result.excerpt[-LOG_CHARACTERS:]}" if result.excerpt.strip() else why)
