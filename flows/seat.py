"""Who does a review's thinking: the owner's model, or in a manual pass their own assistant."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar

from prefect_pulse.flows.review import Review
from prefect_pulse.settings import settings

Tool = Callable[..., object]
"""A plain function whose first argument is the review."""

Thinker = Callable[[Review, str, str, Sequence[Tool]], None]
"""Takes one turn, given the review, its prompt, its brief and its tools."""

assistant: ContextVar[Thinker | None] = ContextVar("assistant", default=None)


def is_taken() -> bool:
    return assistant.get() is not None or settings().model is not None


def thinker() -> Thinker:
    if manual := assistant.get():
        return manual
    from prefect_pulse.flows.tools.turn import think

    return think
