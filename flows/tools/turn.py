"""Adapts the tools of a review to a model turn."""

from collections.abc import Sequence

from prefect_pulse.flows.review import Review
from prefect_pulse.flows.seat import Tool
from prefect_pulse.flows.tools import records
from prefect_pulse.flows.tools.calls import Tally, bound
from prefect_pulse.policy.modules import GOAL_WORK
from prefect_pulse.tasks.model.metered import Account
from prefect_pulse.tasks.model.turn import Turn, take_turn

TIME_LIMIT_SECONDS = 3600


def think(review: Review, prompt: str, brief: str, tools: Sequence[Tool]) -> None:
    """One turn, which ends when the model records its result."""
    turn = Turn(
        instructions=prompt,
        brief=brief,
        tools=[bound(tool, review) for tool in tools],
        seconds=TIME_LIMIT_SECONDS,
        closing_tool=records.record_pulse_result.__name__,
        watcher=Tally(review),
    )
    account = Account(review.workflow, review.row.pass_id, upkeep=review.row.module != GOAL_WORK)
    take_turn(turn, account, review.secrets.redact)
    review.calls += 1
