"""A metric in workflow.json, and where its values come from."""

from datetime import date
from typing import Annotated, Literal

from pydantic import Discriminator, Field, Tag

from prefect_pulse.workflow.fields import Command, Duration, FileModel, Name, Variable

Kind = Literal["flow", "level", "rate"]
Direction = Literal["increase", "decrease", "maintain"]
DateOrder = Literal["DMY", "MDY", "YMD"]


class ExportOptions(FileModel):
    """The choices that a table can leave open. Pulse asks for one only when the file does not settle it."""

    column: str | None = None
    """The column of values."""
    date_column: str | None = None
    """The column of dates."""
    date_order: DateOrder | None = None
    """How to read a date such as 01/02/2027."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, for a number such as 1.234."""
    labels: list[str] = []
    """Columns that label each value, such as topic or channel."""


class FileSource(ExportOptions):
    """A CSV or xlsx file, read again whenever it changes."""

    file: str
    """Its path, from the workflow folder."""


class CommandSource(FileModel):
    """A command that prints today's value, or METRIC: lines."""

    command: Command
    """A shell command, run in the workflow folder."""
    secrets: list[Variable] = []
    """The environment variables that the command gets."""


class UrlSource(FileModel):
    """A JSON document that holds today's value."""

    url: str = Field(pattern=r"^https?://\S+$")
    """An address that answers with JSON."""
    field: str
    """The path to the number, such as "data.totals.0.visitors"."""
    headers: dict[str, str] = {}
    """Request headers. ${NAME} in a header or the URL stands for the secret of that name."""


class BuiltInSource(FileModel):
    """A figure that Pulse takes from the workflow's own runs."""

    builtin: Literal["success_rate", "hours_since_good_run"]
    """Which figure of the runs."""


def _source_kind(source: object) -> str | None:
    fields = source if isinstance(source, dict) else getattr(source, "__dict__", {})
    return next((kind for kind in ("file", "command", "url", "builtin") if kind in fields), None)


Source = Annotated[
    Annotated[FileSource, Tag("file")]
    | Annotated[CommandSource, Tag("command")]
    | Annotated[UrlSource, Tag("url")]
    | Annotated[BuiltInSource, Tag("builtin")],
    Discriminator(
        _source_kind,
        custom_error_type="source_kind",
        custom_error_message='give one of "file", "command", "url" and "builtin"',
    ),
]


class Metric(FileModel):
    """A number that says how the goal is going."""

    id: Name
    """Its name in commands and METRIC lines."""
    name: str | None = None
    """A name for people."""
    role: Literal["primary", "supporting"] = "supporting"
    """The primary one is the goal's. With none, the first is."""
    kind: Kind = "flow"
    """A flow is so many a day, a level is a running total, and a rate is a ratio or an average."""
    direction: Direction = "increase"
    """Which way is better."""
    target: float | None = None
    """The value to reach, or to keep."""
    target_date: date | None = None
    """By when."""
    fresh_for: Duration | None = None
    """How old the latest value may be. By default, three days or twice the usual gap, whichever is longer."""
    source: Source | None = None
    """Without one, values come from imports, METRIC: lines and `pulse metric add`."""

    @property
    def title(self) -> str:
        return self.name or self.id

    @property
    def is_built_in(self) -> bool:
        return isinstance(self.source, BuiltInSource)
