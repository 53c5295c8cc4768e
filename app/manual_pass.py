"""Manual passes: the ordinary flow in a thread of this process, with an assistant's calls in the model's place."""

import logging
import time
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any

from pydantic import ValidationError

from prefect_pulse.deployments.connection import connected
from prefect_pulse.deployments.launch import launch_here
from prefect_pulse.errors import PulseError, Refused
from prefect_pulse.flows import seat
from prefect_pulse.flows.architecture import tools as architecture
from prefect_pulse.flows.goal_work.tools import tools_for
from prefect_pulse.flows.plan_drift import tools as drift
from prefect_pulse.flows.review import Review
from prefect_pulse.flows.technical import tools as technical
from prefect_pulse.flows.tools.calls import Tally, bound
from prefect_pulse.flows.tools.schema import checked
from prefect_pulse.ledger import leases, passes, reviews, workflows
from prefect_pulse.ledger.tables import Pass
from prefect_pulse.ledger.views import summary
from prefect_pulse.ledger.views.status import status
from prefect_pulse.policy.modules import GOAL_WORK
from prefect_pulse.policy.redaction import Redactor
from prefect_pulse.tasks.liveness import stop_if_cancelled
from prefect_pulse.tasks.model.guard import Guard
from prefect_pulse.tasks.secrets import Secrets
from prefect_pulse.wording import duration, suggest
from prefect_pulse.workflow.deployments import PASS

CANCEL_POLL_SECONDS = 10
GRACE_SECONDS = 3
"""A client kills its server about four seconds after it hangs up."""

_LEFT = "The assistant left before the pass ended."


@dataclass(frozen=True)
class Reply:
    text: str
    is_error: bool = False


@dataclass(frozen=True)
class _Call:
    tool: str
    arguments: dict[str, Any]
    reply: Future[Reply] = field(default_factory=Future)


class ManualPasses:
    """One thread takes the calls in order: between passes in `_attend`, and within one, inside its flow, in `_think`.

    The call that starts a pass or ends a review stays unanswered until there is a next brief, or a summary.
    """

    def __init__(self, workflow_id: str, idle_seconds: float) -> None:
        self._workflow_id, self._idle_seconds = workflow_id, idle_seconds
        self._calls: SimpleQueue[_Call | None] = SimpleQueue()
        self._unanswered: _Call | None = None
        self._guard = Guard(Redactor())
        self._review: Review | None = None
        self._is_closed = False
        self._thread = Thread(target=self._attend, name="manual-passes", daemon=True)
        self._thread.start()

    def tools(self) -> list[seat.Tool]:
        """Those of every module, since many clients read the list only once. A review takes only its own."""
        goal_work = tools_for(workflows.open_by_id(self._workflow_id))
        of_modules = [*goal_work, *drift.TOOLS, *architecture.TOOLS, *technical.TOOLS]
        return [ManualPasses.start_pulse_pass, *dict.fromkeys(of_modules)]

    def submit(self, tool: str, arguments: dict[str, Any]) -> Future[Reply]:
        self._calls.put(call := _Call(tool, arguments))
        return call.reply

    def close(self) -> None:
        """Lets an open pass end by itself if it can. A step that is still running dies with this process."""
        self._is_closed = True
        self._calls.put(None)
        self._thread.join(GRACE_SECONDS)
        if self._review and (row := passes.get(self._review.row.pass_id)).status == "running":
            passes.fail(row, _LEFT)

    def start_pulse_pass(self, goal_work: bool = False) -> Reply:
        """Call this first. Returns your instructions and brief, or the summary if nothing needs thought.

        Args:
            goal_work: Do Goal Work alone, whether or not it is due.
        """
        if leases.live(leases.review_lease(self._workflow_id)):
            raise Refused("Another pass or a fix run is under way on this workflow. Try again when it has ended.")
        self._review = None
        with connected():
            self._guard = Guard(Secrets(workflows.open_by_id(self._workflow_id)).redact)
            self._guard.shown(self._workflow_id)  # Reads the secrets that are in blocks while Prefect is at hand.
            ended = launch_here(PASS, {"workflow": self._workflow_id, "module": GOAL_WORK if goal_work else None})
        if row := passes.of_flow_run(str(ended.state_details.flow_run_id)):
            return self._summary(row)
        raise PulseError(f"The pass did not start. {ended.message}")

    def _summary(self, row: Pass) -> Reply:
        workflow = workflows.open_by_id(self._workflow_id)
        said = ["The pass has ended. Tell the owner what it found. Only they answer its decisions."]
        if self._review is None:
            said.append("Nothing needed your thought. For Goal Work anyway, start a pass with goal_work=true.")
        said.append(summary.plain(status(workflow, row), workflow.zone))
        cut_short = any(it.status in ("incomplete", "failed") for it in reviews.of_pass(row.id))
        return Reply(self._guard.shown("\n\n".join(said)), is_error=cut_short or row.status == "failed")

    def _attend(self) -> None:
        seat.assistant.set(self._think)
        while not self._is_closed:
            if call := self._take():
                self._answer(self._between_passes(call))

    def _between_passes(self, call: _Call) -> Reply:
        try:
            if call.tool != START:
                last = f" Your last review: {reviews.current(self._review.row).reason}" if self._review else ""
                raise Refused(f"No pass is open. Call {START} first.{last}")
            return self.start_pulse_pass(**checked(ManualPasses.start_pulse_pass, call.arguments))
        except (PulseError, ValidationError) as error:
            return Reply(self._guard.refusal(call.tool, error), is_error=True)
        except Exception as error:  # This thread must live, or every later call would wait for ever.
            logging.getLogger(__name__).exception("A manual pass failed.")
            return Reply(f"Pulse itself failed ({type(error).__name__}). This server's log has more.", is_error=True)

    def _think(self, review: Review, prompt: str, brief: str, tools: Sequence[seat.Tool]) -> None:
        self._review, self._guard, tally = review, Guard(review.secrets.redact), Tally(review)
        guard = Guard(review.secrets.redact, tally.called)
        names = ", ".join(tool.__name__ for tool in tools)
        reply = opening = Reply(guard.shown(f"{prompt.strip()}\n\n{brief}\n\nThis review's tools: {names}."))
        while not tally.is_over():
            self._answer(reply)
            call = self._wait_for_call()
            reply = opening if call.tool == START else _execute(call, review, tools, guard)

    def _wait_for_call(self) -> _Call:
        deadline = time.monotonic() + self._idle_seconds
        while not self._is_closed:
            if (left := deadline - time.monotonic()) <= 0:
                raise PulseError(f"It was left idle for {duration(self._idle_seconds)}, so it is due again.")
            if call := self._take(min(left, CANCEL_POLL_SECONDS)):
                return call
            stop_if_cancelled()
        raise PulseError(_LEFT)

    def _take(self, seconds: float | None = None) -> _Call | None:
        """A call that the client gave up on while it stood in line is never made."""
        with suppress(Empty):
            if (call := self._calls.get(timeout=seconds)) and call.reply.set_running_or_notify_cancel():
                self._unanswered = call
                return call
        return None

    def _answer(self, reply: Reply) -> None:
        if call := self._unanswered:
            self._unanswered = None
            call.reply.set_result(reply)


START = ManualPasses.start_pulse_pass.__name__


def _execute(call: _Call, review: Review, tools: Sequence[seat.Tool], guard: Guard) -> Reply:
    named = {tool.__name__: tool for tool in tools}
    if not (tool := named.get(call.tool)):
        unknown = Refused(f"This review has no such tool. {suggest(call.tool, named)}")
        return Reply(guard.refusal("an unknown tool", unknown), is_error=True)
    try:
        value = bound(tool, review)(**checked(tool, call.arguments))
    except (PulseError, ValidationError) as error:
        return Reply(guard.refusal(call.tool, error), is_error=True)
    return Reply(guard.reply(call.tool, value))
