"""Adapts the tools of a review to a model turn."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, wraps
from inspect import signature

from prefect_pulse.flows.review import Review
from prefect_pulse.flows.seat import Tool
from prefect_pulse.flows.tools import records
from prefect_pulse.ledger import reviews
from prefect_pulse.policy.modules import GOAL_WORK
from prefect_pulse.tasks.liveness import stop_if_cancelled
from prefect_pulse.tasks.model.metered import Account
from prefect_pulse.tasks.model.turn import Turn, take_turn
from prefect_pulse.tasks.progress import say

TIME_LIMIT_SECONDS = 3600


def think(review: Review, prompt: str, brief: str, tools: Sequence[Tool]) -> None:
    """One turn, which ends when the model records its result."""
    turn = Turn(
        instructions=prompt,
        brief=brief,
        tools=[_bound(tool, review) for tool in tools],
        seconds=TIME_LIMIT_SECONDS,
        closing_tool=records.record_pulse_result.__name__,
        watcher=_Tally(review),
    )
    account = Account(review.workflow, review.row.pass_id, upkeep=review.row.module != GOAL_WORK)
    take_turn(turn, account, review.secrets.redact)


def _bound(tool: Tool, review: Review) -> Tool:
    @wraps(tool)
    def call(**arguments: object) -> object:
        stop_if_cancelled()
        return tool(review, **arguments)

    call.__signature__ = signature(partial(tool, review))  # type: ignore[attr-defined]
    return call


@dataclass
class _Tally:
    review: Review

    def requested(self) -> None:
        reviews.count_calls(self.review.row, requests=1)

    def called(self, tool: str, refused: bool) -> None:
        say(f"  {tool}{' (refused)' if refused else ''}")
        reviews.count_calls(self.review.row, reporting=tool.startswith("record_pulse_"), refused=refused)

    def is_over(self) -> bool:
        return reviews.current(self.review.row).status != "running"
