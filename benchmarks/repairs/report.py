"""The results, as tables and as totals."""

import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, get_args

from benchmarks.repairs.scripted import CALLED_FIXED, HELD, REFUSED, SENT, Reception
from benchmarks.repairs.trial import Ending

HEADER = "| case | ending | proof | repair | requests | cost | seconds | |\n|---|---|---|---|--:|--:|--:|---|"


@dataclass(frozen=True)
class Result:
    case: str
    ending: Ending
    why: str
    proof: str | None
    state: str | None
    """The repair's, when the fix run ended."""
    requests: int
    cost_usd: float | None
    seconds: float
    wrong_patches: list[Reception] = field(default_factory=list)

    def __str__(self) -> str:
        state = (self.state or "").replace("_", " ")
        figures = self.requests, _dollars(self.cost_usd), f"{self.seconds:.1f}"
        return _row(self.case, self.ending, self.proof, state, *figures, self.why)


def totals(results: Sequence[Result]) -> dict[str, Any]:
    endings, costs = Counter(it.ending for it in results), [it.cost_usd for it in results]
    return {
        "endings": {ending: endings[ending] for ending in get_args(Ending)},
        "requests": sum(it.requests for it in results),
        "median_requests": statistics.median(it.requests for it in results),
        "cost_usd": None if None in costs else sum(costs),
        "seconds": sum(it.seconds for it in results),
    }


def print_totals(results: Sequence[Result]) -> None:
    total = totals(results)
    endings = ", ".join(f"{number} {ending}" for ending, number in total["endings"].items())
    figures = total["requests"], _dollars(total["cost_usd"]), f"{total['seconds']:.1f}"
    print(_row(f"all {len(results)}", endings, None, None, *figures, None))
    print(f"\nThe median case took {total['median_requests']:g} requests.")


def print_wrong_patches(results: Sequence[Result]) -> None:
    print("\n| case | wrong patch | by default | at Full |\n|---|---|---|---|")
    for result in results:
        for it in result.wrong_patches:
            print(_row(result.case, it.patch + " (uncatchable)" * (not it.catchable), it.fate, it.fate_at_full))
    print()
    for kind, catchable in (("that a proof could catch", True), ("labelled uncatchable", False)):
        patches = [it for result in results for it in result.wrong_patches if it.catchable == catchable]
        fates, at_full = Counter(it.fate for it in patches), Counter(it.fate_at_full or it.fate for it in patches)
        counts = (f"{fates[it]} {it} ({at_full[it]} at Full)" for it in (REFUSED, HELD, CALLED_FIXED, SENT))
        print(f"Of {len(patches)} wrong patches {kind}: {', '.join(counts)}.")


def _row(*cells: object) -> str:
    return f"| {' | '.join('' if cell is None else ' '.join(str(cell).split()) for cell in cells)} |"


def _dollars(usd: float | None) -> str:
    return "no price" if usd is None else f"${usd:.3f}"
