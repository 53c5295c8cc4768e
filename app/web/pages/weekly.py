"""Days of the week and a time of day, to and from the cron expression that says the same."""

import re
from collections.abc import Sequence
from datetime import time
from typing import NamedTuple

from prefect_pulse.errors import InputError

DAYS = {"MON": "Monday", "TUE": "Tuesday", "WED": "Wednesday", "THU": "Thursday", "FRI": "Friday"}
DAYS |= {"SAT": "Saturday", "SUN": "Sunday"}


class Weekly(NamedTuple):
    days: Sequence[str]
    at: time

    @property
    def cron(self) -> str:
        if not (days := [day for day in DAYS if day in self.days]):
            raise InputError("Pick at least one day.")
        return f"{self.at.minute} {self.at.hour} * * {'*' if len(days) == len(DAYS) else ','.join(days)}"


def weekly(cron: str) -> Weekly | None:
    """None for an expression that says more than days and a time."""
    found = re.fullmatch(r"(\d+) (\d+) \* \* (\S+)", " ".join(cron.upper().split()))
    if not found:
        return None
    days = list(DAYS) if found[3] == "*" else found[3].split(",")
    return Weekly(days, time(int(found[2]), int(found[1]))) if set(days) <= set(DAYS) else None
