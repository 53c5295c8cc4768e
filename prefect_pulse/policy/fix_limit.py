"""How often a workflow may have a fix run, whoever starts it."""

from collections.abc import Sequence
from datetime import datetime, timedelta

MOST_IN_A_DAY = 3
APART = timedelta(hours=3)
DAY = timedelta(hours=24)


def earliest_fix_run(recent_starts: Sequence[datetime], now: datetime) -> datetime:
    """`recent_starts` are newest first."""
    limits = [now]
    if recent_starts:
        limits.append(recent_starts[0] + APART)
    if len(recent_starts) >= MOST_IN_A_DAY:
        limits.append(recent_starts[MOST_IN_A_DAY - 1] + DAY)
    return max(limits)
