"""How a run is judged."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

Status = Literal["running", "ok", "quiet", "skipped", "hollow", "missed", "lost", "failed", "cancelled"]
Origin = Literal["owner", "elsewhere", "retry", "extra"]
"""Who started a run. The last two are Pulse's own, so they are neither news nor evidence."""

BAD: tuple[Status, ...] = ("failed", "lost", "missed", "hollow")
GOOD: tuple[Status, ...] = ("ok", "quiet")
NORMAL: tuple[Origin, ...] = ("owner", "elsewhere")


@dataclass(frozen=True)
class RunVerdict:
    status: Status
    reason: str = ""


@dataclass(frozen=True)
class Outputs:
    """The declared outputs that a step did not deliver."""

    missing: list[str]
    empty: list[str]
    untouched: list[str]


def judge_outputs(outputs: Outputs, quiet_for: timedelta | None, productive_at: datetime, now: datetime) -> RunVerdict:
    """The verdict on a step that exited 0. `productive_at` is when it last delivered, or first ran."""
    if outputs.missing:
        return RunVerdict("failed", f"exited 0 without writing {outputs.missing[0]}")
    if not outputs.empty and not outputs.untouched:
        return RunVerdict("ok")
    left = f"{outputs.empty[0]} empty" if outputs.empty else f"{outputs.untouched[0]} untouched"
    is_quiet = quiet_for is not None and now - productive_at <= quiet_for
    return RunVerdict("quiet" if is_quiet else "hollow", f"exited 0 but left {left}")


def run_status(steps: Iterable[Status]) -> Status:
    seen = set(steps)
    for status in BAD:
        if status in seen:
            return status
    if "skipped" in seen:
        return "hollow"
    return "ok" if "ok" in seen else "quiet"
