"""One patch on trial for one fault, and what the proofs share."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from prefect_pulse.errors import Refused
from prefect_pulse.ledger import shapes
from prefect_pulse.ledger.runs import StepResult
from prefect_pulse.policy.faults import Fault
from prefect_pulse.policy.objections import Objections
from prefect_pulse.policy.patches import Patch, Proof
from prefect_pulse.policy.runs import GOOD
from prefect_pulse.policy.shapes import MEASURED, Shape, compare, shape_of
from prefect_pulse.tasks.repair.bench import Bench
from prefect_pulse.tasks.steps.outputs import MOST_PARSED_BYTES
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
    compared_fields: bool = False
    """Some output has fields, in which a value that went missing would have shown."""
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

    def weigh_outputs(self, step: Step, written: Mapping[str, Shape]) -> None:
        """Against its last good runs or, where none is on record, the file that it has left in the folder."""
        for name, now in written.items():
            earlier = shapes.earlier(self.bench.workflow.id, step.id, name) or self._left(name, now)
            found = compare(name, now, earlier, self.skips)
            # A measurement can leap for real.
            self.weigh(Objections(doubts=found.losses + found.doubts) if name == MEASURED else found)
            self.compared_fields |= name != MEASURED and any(it.fields for it in earlier)

    def _left(self, name: str, now: Shape) -> list[Shape]:
        file = self.bench.base / name
        if now.is_added or not file.is_file() or not 4 < file.stat().st_size <= MOST_PARSED_BYTES:
            return []
        return [shape_of(name, file.read_text(encoding="utf-8-sig", errors="replace"))]


def refusal(why: str, result: StepResult) -> Refused:
    return Refused(f"{why}\nIts output ended:\n{result.excerpt[-LOG_CHARACTERS:]}" if result.excerpt.strip() else why)
