"""The `pulse` block of workflow.json: when Pulse runs, what it may do, and what it may spend."""

from datetime import timedelta
from typing import Literal, Self
from zoneinfo import ZoneInfo

from pydantic import Field, model_validator
from tzlocal import get_localzone

from prefect_pulse.workflow.fields import Cron, Duration, FileModel, Zone

Level = Literal["run", "outward", "change"]
Stop = Literal["ask", "run", "edit", "full"]

STOPS: dict[Stop, frozenset[Level]] = {
    "ask": frozenset(),
    "run": frozenset({"run"}),
    "edit": frozenset({"run", "change"}),
    "full": frozenset({"run", "change", "outward"}),
}


class PassSchedule(FileModel):
    """When passes run."""

    mode: Literal["self", "fixed"] = "self"
    """Pulse picks its own times, or follows `cron`."""
    cron: Cron | None = None
    """The times, in the fixed mode."""
    min_interval: Duration = timedelta(hours=24)
    """The least time between automatic passes: 24h or more."""
    max_interval: Duration = timedelta(hours=168)
    """The most time without a pass: 168h or less."""
    timezone: Zone | None = None
    """By default, the machine's."""

    @model_validator(mode="after")
    def _keeps_the_guards(self) -> Self:
        if not timedelta(hours=24) <= self.min_interval <= self.max_interval <= timedelta(hours=168):
            raise ValueError('keep "min_interval" at 24h or more, "max_interval" at 168h or less, and in that order')
        if self.mode == "fixed" and not self.cron:
            raise ValueError('"mode": "fixed" needs a "cron"; add one, or use "mode": "self"')
        return self

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone) if self.timezone else get_localzone()


class Autonomy(FileModel):
    """What Pulse does by itself ("auto"), and what it prepares for a yes ("ask")."""

    run: Literal["auto", "ask"] = "auto"
    """Running a step that touches only the folder."""
    outward: Literal["auto", "ask"] = "ask"
    """Running a step, or calling a tool, that changes something elsewhere."""
    change: Literal["auto", "ask"] = "ask"
    """Editing the plan, a schedule or a prompt."""

    @classmethod
    def at(cls, stop: Stop) -> Self:
        return cls.model_validate({level: "auto" if level in STOPS[stop] else "ask" for level in cls.model_fields})

    @property
    def automatic(self) -> frozenset[Level]:
        return frozenset(level for level in STOPS["full"] if getattr(self, level) == "auto")

    @property
    def stop(self) -> Stop:
        """The highest stop of the slider whose levels are all automatic."""
        return next(stop for stop in reversed(STOPS) if STOPS[stop] <= self.automatic)


class Budget(FileModel):
    """Hard caps on what Pulse itself starts. A month is a calendar month."""

    per_pass_usd: float = Field(2, ge=0)
    """Dollars for one pass or fix run."""
    per_month_usd: float = Field(20, ge=0)
    """Dollars for a month."""
    per_pass_requests: int = Field(40, ge=0)
    """Model requests in one pass or fix run."""
    per_month_requests: int = Field(600, ge=0)
    """Applies to a model with no known price."""
    per_pass_tokens: int = Field(500_000, ge=0)
    """Applies to a model with no known price."""
    per_month_tokens: int = Field(5_000_000, ge=0)
    """Applies to a model with no known price."""
    per_pass_step_runs: int = Field(10, ge=0)
    """Steps that one pass may run, and outward things that it may do."""


class RunAutomatically(FileModel):
    """Which upkeep modules a pass runs when they are due. One that is off runs only when named."""

    plan_drift_review: bool = True
    """Plan Drift."""
    architecture_review: bool = True
    """Architecture."""
    technical_review: bool = True
    """Technical, and with it fix runs."""


class PulseBlock(FileModel):
    """Pulse's settings for this workflow."""

    enabled: bool = True
    """False stops passes and fix runs, not normal runs."""
    schedule: PassSchedule = PassSchedule()
    """When passes run."""
    autonomy: Autonomy = Autonomy()
    """What the slider sets."""
    budget: Budget = Budget()
    """Upkeep may use at most half of each cap on the model."""
    run_automatically: RunAutomatically = RunAutomatically()
    """Which upkeep modules run by themselves."""
