"""What goes with each call of a review's tool, whoever makes it: the check for a cancellation, and the tally."""

from dataclasses import dataclass
from functools import partial, wraps
from inspect import signature

from prefect_pulse.flows.review import Review
from prefect_pulse.flows.seat import Tool
from prefect_pulse.ledger import reviews
from prefect_pulse.tasks.liveness import stop_if_cancelled
from prefect_pulse.tasks.progress import say


def bound(tool: Tool, review: Review) -> Tool:
    """The tool as its caller sees it, without its first argument."""

    @wraps(tool)
    def call(**arguments: object) -> object:
        stop_if_cancelled()
        return tool(review, **arguments)

    call.__signature__ = signature(partial(tool, review))  # type: ignore[attr-defined]
    return call


@dataclass
class Tally:
    review: Review

    def requested(self) -> None:
        reviews.count_calls(self.review.row, requests=1)

    def called(self, tool: str, refused: bool) -> None:
        self.review.calls += 1
        say(f"  {tool}{' (refused)' if refused else ''}")
        reviews.count_calls(self.review.row, reporting=tool.startswith("record_pulse_"), refused=refused)

    def is_over(self) -> bool:
        return reviews.current(self.review.row).status != "running"
