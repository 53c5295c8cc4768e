"""workflow.json: identity, schedules, metrics, MCP servers, what follows a run, and Pulse's settings."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from prefect_pulse.errors import InputError
from prefect_pulse.wording import suggest
from prefect_pulse.workflow.fields import Cron, FileModel, Name, Variable, Zone
from prefect_pulse.workflow.metric import Metric
from prefect_pulse.workflow.plan import Effects, require_unique
from prefect_pulse.workflow.pulse_block import PulseBlock

PulseMode = Annotated[
    Literal["off", "basic"], BeforeValidator(lambda mode: "basic" if str(mode).lower() == "full" else mode)
]


class Schedule(FileModel):
    """When a route runs."""

    id: Name
    """Its name, in run names and notices."""
    cron: Cron
    """Five cron fields."""
    timezone: Zone | None = None
    """By default, that of Pulse's own schedule."""
    route: Name | None = None
    """Needed when the plan has several."""
    pulse_mode: PulseMode = "basic"
    """With basic, a run is followed by notices, publishing and a backup."""

    @model_validator(mode="before")
    @classmethod
    def _is_migrated(cls, fields: object) -> object:
        if isinstance(fields, dict):
            names = (*fields, fields.get("id"), fields.get("pulse_mode"))
            if "pulse_review_only" in (str(name).strip().lower() for name in names):
                raise ValueError('"pulse_review_only" is out of date. Upgrade this file with: pulse migrate DIR')
        return fields


class McpServer(FileModel):
    """An MCP server for Goal Work and for prompt steps: a command that speaks over stdio, or a URL."""

    command: str | None = None
    """The program to start."""
    args: list[str] = []
    """Its arguments."""
    secrets: list[Variable] = []
    """The environment variables that the command gets."""
    url: str | None = Field(None, pattern=r"^https?://\S+$")
    """In place of a command: where the server listens."""
    headers: dict[str, str] = {}
    """Request headers. ${NAME} in a header or the URL stands for the secret of that name."""
    effects: Effects | None = None
    """What calling its tools does."""
    tools: dict[str, Effects] = {}
    """What calling one of them does, where that differs."""

    def effects_of(self, tool: str) -> Effects | None:
        return self.tools.get(tool, self.effects)

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if (self.command is None) == (self.url is None):
            raise ValueError('give exactly one of "command" and "url"')
        return self


class Backup(FileModel):
    """An archive of the folder and its ledger rows, at most once a day."""

    enabled: bool = True
    """False turns backups off."""
    to: str | None = None
    """A folder, an fsspec URL or pulse-destination/BLOCK. By default, a folder under PULSE_HOME."""
    keep: int = Field(14, ge=1)
    """How many archives to keep."""


class Publish(FileModel):
    """Where declared outputs are copied after a good run."""

    to: str
    """A folder, an fsspec URL or pulse-destination/BLOCK."""


class Notify(FileModel):
    """Where notices go."""

    to: list[str] = []
    """Apprise URLs, or pulse-notifier/BLOCK. ${NAME} stands for the secret of that name. By default, PULSE_NOTIFY."""


class Config(FileModel):
    """What a workflow is, what it is measured by, and how Pulse looks after it."""

    json_schema: str | None = Field(None, alias="$schema")
    """For your editor. Pulse does not read it."""
    id: Name
    """Its name in the ledger and on the command line."""
    label: str | None = None
    """A name for people."""
    schedules: list[Schedule] = []
    """When pulse serve runs a route."""
    metrics: list[Metric] = []
    """What the goal is measured by."""
    mcp_servers: dict[Name, McpServer] = {}
    """By name."""
    backup: Backup = Backup()
    """On by default."""
    publish: Publish | None = None
    """Off by default."""
    notify: Notify = Notify()
    """Where notices go."""
    env_file: str | None = None
    """A file of NAME=value secrets."""
    private: list[str] = []
    """Patterns, as in .gitignore, for files that no model may see."""
    pulse: PulseBlock = PulseBlock()
    """When Pulse runs, what it may do, and what it may spend."""

    @model_validator(mode="after")
    def _has_unique_names(self) -> Self:
        require_unique((schedule.id for schedule in self.schedules), "schedules")
        require_unique((metric.id for metric in self.metrics), "metrics")
        if sum(metric.role == "primary" for metric in self.metrics) > 1:
            raise ValueError('only one metric can have "role": "primary"; make the others "supporting"')
        return self

    @property
    def primary_metric(self) -> Metric | None:
        """The one marked primary, or else the first."""
        return min(self.metrics, key=lambda metric: metric.role != "primary", default=None)

    def server(self, name: str) -> McpServer:
        if name not in self.mcp_servers:
            raise InputError(f'workflow.json: there is no MCP server "{name}". {suggest(name, self.mcp_servers)}')
        return self.mcp_servers[name]

    def schedule(self, name: str) -> Schedule:
        for schedule in self.schedules:
            if schedule.id == name:
                return schedule
        known = (schedule.id for schedule in self.schedules)
        raise InputError(f'workflow.json: there is no schedule "{name}". {suggest(name, known)}')

    def metric(self, name: str) -> Metric:
        for metric in self.metrics:
            if metric.id == name:
                return metric
        known = (metric.id for metric in self.metrics)
        raise InputError(f'workflow.json: there is no metric "{name}". {suggest(name, known)}')
