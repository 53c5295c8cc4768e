"""The kinds of value that the owner's JSON files share."""

import re
from datetime import UTC, date, datetime, timedelta
from pathlib import PurePosixPath
from typing import Annotated, Literal, get_args, get_origin
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PlainSerializer,
    StringConstraints,
    ValidationInfo,
    WithJsonSchema,
    field_validator,
)

from prefect_pulse.workflow.dates import parse_date

NAME_PATTERN = r"^\w[\w.-]*$"
VARIABLE_PATTERN = r"^[A-Za-z_][A-Za-z0-9_]*$"

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}
_DURATION = r"^(\d{1,6}(?:\.\d+)?) ?([smhd])$"
_SPELT_UNIT = re.compile(r"(?:sec(?:ond)?|min(?:ute)?|h(?:ou)?r|day)s?$")


class FileModel(BaseModel):
    """A part of an owner's file. An unknown field is an error, since it is most often a typo."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _read_as_typed(cls, value: object, info: ValidationInfo) -> object:
        """Take a choice in any letter case and a date in any clear spelling, but no number that needs a guess."""
        annotation = cls.model_fields[str(info.field_name)].annotation
        kinds = (annotation, *get_args(annotation))
        if date in kinds and isinstance(value, str | int | float):
            return parse_date(str(value))
        if annotation in (int, float, int | None, float | None):
            return _plain_number(value)
        if isinstance(value, str):
            choices = (choice for kind in kinds if get_origin(kind) is Literal for choice in get_args(kind))
            return next((choice for choice in choices if str(choice).lower() == value.strip().lower()), value)
        return value


def _plain_number(value: object) -> object:
    # Pydantic would read true as 1, and "1.000", which is a thousand in much of the world, as 1 too.
    if isinstance(value, bool) or (isinstance(value, str) and re.fullmatch(r"\s*-?[1-9]\d{0,2}\.\d{3}\s*", value)):
        raise ValueError("write a plain number with no quotes, such as 1234.5")
    return value


def parse_duration(text: object) -> timedelta:
    if isinstance(text, timedelta):
        return text
    match = re.match(_DURATION, _SPELT_UNIT.sub(lambda unit: unit[0][0], str(text).strip().lower()))
    length = timedelta(**{_UNITS[match[2]]: float(match[1])}) if match else timedelta(0)
    if length < timedelta(milliseconds=1):
        raise ValueError('write a length of time with its unit, such as "90s", "15m", "24h" or "7d"')
    return length


def write_duration(length: timedelta) -> str:
    unit = next((unit for unit in "hm" if not length % timedelta(**{_UNITS[unit]: 1})), "s")
    return f"{length / timedelta(**{_UNITS[unit]: 1}):.15g}{unit}"


def _known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError('name a time zone such as "Europe/Paris" or "UTC"') from None
    return name


def _valid_cron(expression: str) -> str:
    try:
        next(CronSim(expression, datetime(2000, 1, 1, tzinfo=UTC)))
    except (CronSimError, StopIteration):
        raise ValueError('write a cron expression with five fields, such as "0 7 * * TUE"') from None
    return expression


def _inside_the_folder(text: str) -> str:
    path = PurePosixPath(text.strip().replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts or not path.parts or "\0" in text:
        raise ValueError('give a path inside the workflow folder, such as "out/report.csv"')
    return str(path)


Name = Annotated[str, StringConstraints(pattern=NAME_PATTERN, max_length=64)]
Variable = Annotated[str, StringConstraints(pattern=VARIABLE_PATTERN, max_length=128)]
Command = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, pattern=r"^[^\x00]*$")]
Duration = Annotated[
    timedelta,
    BeforeValidator(parse_duration),
    PlainSerializer(write_duration, when_used="json"),
    WithJsonSchema({"type": "string", "pattern": _DURATION}),
]
Zone = Annotated[str, AfterValidator(_known_zone)]
Cron = Annotated[str, AfterValidator(_valid_cron)]
FolderPath = Annotated[str, AfterValidator(_inside_the_folder)]
