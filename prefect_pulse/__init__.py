"""Pulse looks after workflows that run on a timer."""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from prefect_pulse.metrics.effect import judge_effect

__all__ = ["judge_effect"]

# Nothing phones home. Prefect and pydantic-ai read these when they are imported, so they are set first.
os.environ.setdefault("DO_NOT_TRACK", "1")
os.environ.setdefault("PYDANTIC_AI_NO_BANNER", "1")
os.environ.setdefault("PYDANTIC_AI_NO_VERSION_CHECK", "1")


def __getattr__(name: str) -> object:
    """It needs numpy, which most commands never load."""
    if name != "judge_effect":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from prefect_pulse.metrics.effect import judge_effect

    return judge_effect
