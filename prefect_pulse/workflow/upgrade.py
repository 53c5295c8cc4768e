"""From the text of an older workflow.json, which may not load, to today's. All else stays as its owner wrote it."""

from collections.abc import Iterator
from dataclasses import dataclass
from difflib import unified_diff
from typing import NamedTuple

from pydantic import JsonValue, TypeAdapter, ValidationError

from prefect_pulse.errors import InputError
from prefect_pulse.workflow.config import Config
from prefect_pulse.workflow.folder import CONFIG
from prefect_pulse.workflow.json_edit import remove_value, set_value
from prefect_pulse.workflow.json_syntax import decode
from prefect_pulse.workflow.mention import mention
from prefect_pulse.workflow.reading import parse

REVIEW_ONLY = "pulse_review_only"

_SWITCH = TypeAdapter(bool)

Fields = dict[str, JsonValue]


@dataclass(frozen=True)
class Upgrade:
    before: str
    after: str
    changes: list[str]
    """A sentence for each."""
    config: Config

    @property
    def diff(self) -> str:
        before, after = self.before.splitlines(), self.after.splitlines()
        return "\n".join(unified_diff(before, after, CONFIG, f"{CONFIG} (upgraded)", n=2, lineterm=""))


class _Edit(NamedTuple):
    sentence: str
    path: tuple[str | int, ...]
    value: JsonValue = None
    """None removes what is there."""


def upgrade(before: str) -> Upgrade:
    document = decode(before, CONFIG)
    listed = document.get("schedules")
    schedules = [_fields(schedule) for schedule in listed] if isinstance(listed, list) else []
    edits = [*_schedule_edits(schedules), *_pulse_edits(_fields(document.get("pulse")), schedules)]
    after = before
    for edit in reversed(edits):  # Last first, so that dropping a schedule renumbers none that is still to be edited.
        after = remove_value(after, edit.path) if edit.value is None else set_value(after, edit.path, edit.value)
    try:
        config = parse(Config, after, CONFIG)
    except InputError as error:
        raise InputError(f"{error}\nThe upgrade cannot mend that, so nothing was changed.") from None
    return Upgrade(before, after, [edit.sentence for edit in edits], config)


def _schedule_edits(schedules: list[Fields]) -> Iterator[_Edit]:
    for index, schedule in enumerate(schedules):
        number, path = str(index + 1), ("schedules", index)
        name = f"Schedule {mention(str(schedule['id']), number) if 'id' in schedule else number}"
        if _only_reviews(schedule):
            yield _Edit(f"{name} is dropped: it only ran reviews, and Pulse has a timer of its own.", path)
            continue
        if REVIEW_ONLY in schedule:
            if _switch(schedule[REVIEW_ONLY]) is None:
                raise InputError(f'{CONFIG}: {name}: "{REVIEW_ONLY}" is not true or false, so nothing was changed.')
            yield _Edit(f'{name} loses "{REVIEW_ONLY}", which is no longer a field.', (*path, REVIEW_ONLY))
        if _word(schedule.get("pulse_mode")) == "full":
            sentence = f'{name} goes from "full" to "basic": no review follows each of its runs.'
            yield _Edit(sentence, (*path, "pulse_mode"), "basic")


def _pulse_edits(pulse: Fields, schedules: list[Fields]) -> Iterator[_Edit]:
    reviews_on = [_switch(schedule.get("enabled")) is not False for schedule in schedules if _only_reviews(schedule)]
    if "enabled" not in pulse and reviews_on and not any(reviews_on):
        yield _Edit("Pulse stays off, as its review schedule was.", ("pulse", "enabled"), False)
    elif _switch(pulse.get("enabled")) is not False:
        times = _fields(pulse.get("schedule"))
        if _word(times.get("mode", "self")) != "self":
            yield _Edit("Pulse picks its own times.", ("pulse", "schedule", "mode"), "self")
        if times.get("cron") is not None:
            yield _Edit("Pulse's cron is removed.", ("pulse", "schedule", "cron"))


def _only_reviews(schedule: Fields) -> bool:
    names = (_word(schedule.get("pulse_mode")), _word(schedule.get("id")))
    return bool(_switch(schedule.get(REVIEW_ONLY))) or REVIEW_ONLY in names


def _fields(value: JsonValue) -> Fields:
    """What is not an object needs no edit. Loading the result says what is wrong with it."""
    return value if isinstance(value, dict) else {}


def _word(value: JsonValue) -> str:
    return str(value).strip().lower()


def _switch(value: JsonValue) -> bool | None:
    """On or off, as the models read it. None for anything else."""
    try:
        return _SWITCH.validate_python(value)
    except ValidationError:
        return None
