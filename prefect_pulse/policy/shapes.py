"""What an output looks like, in a few figures and none of its values. A patch must not leave it poorer."""

import csv
import io
import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import PurePosixPath
from statistics import median

from pydantic import BaseModel, ConfigDict

from prefect_pulse.policy.objections import Objections
from prefect_pulse.wording import count, figure

MEASURED = "its METRIC lines"
"""Stands as the name of that output."""
MOST_FIELDS = 60
SCALE = 8
"""A figure that moves by this factor has more likely been misread than changed."""

_MOST_KEYS = 30
"""An object with more keys than this is a table, whose keys are data."""
_SAMPLE = 2000
_BLANK = re.compile(r"(?i:none|null|nan|undefined|n/a|unknown)?")
_GAP = re.compile(r"\b(?:None|null|nan|NaN|undefined)\b")
_NUMERAL = re.compile(r"-?\d{1,15}(?:\.\d+)?")
_DATE = re.compile(r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}")


class Field(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    values: int
    filled: float
    varies: bool
    forms: list[str]
    """Such as "number", "text" or "a date like 0000-00-00"."""
    least: float | None
    typical: float | None
    """The median size of its numbers."""
    blank_by: str | None = None
    """Another field that says just which records lack this one, such as the feed that they came from."""


class Shape(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    size: int
    records: int | None = None
    """None for what is not JSON or a table."""
    fields: dict[str, Field] = {}
    is_added: bool = False
    """The run appended this, or put it in a folder beside what was there."""
    gaps: int = 0
    """In plain text, how often a word such as None stands where a value should."""

    def __str__(self) -> str:
        if self.records is None:
            return f"{self.size:,} bytes"
        return ", ".join(
            [count(self.records, "record"), *(f"{name} ({'/'.join(it.forms)})" for name, it in self.fields.items())]
        )


def shape_of(name: str, text: str) -> Shape:
    with suppress(ValueError, OverflowError, csv.Error, RecursionError):
        if (data := _parsed(PurePosixPath(name).suffix.lower(), text)) is not None:
            leaves, lengths = defaultdict[str, list[object]](list), [0]
            _gather(data, "", leaves, lengths)
            fields = {path: _field(values, leaves) for path, values in list(leaves.items())[:MOST_FIELDS]}
            return Shape(size=len(text), records=max(lengths) or min(len(leaves), 1), fields=fields)
    return Shape(size=len(text), gaps=len(_GAP.findall(text)))


def compare(name: str, now: Shape, earlier: Sequence[Shape], skips: bool) -> Objections:
    """Against the least that the last good runs delivered. `skips` says that the patch passes over some records."""
    found = Objections()
    if not earlier:
        found.doubts += [f"{path} in {name} is always empty" for path, it in now.fields.items() if not it.filled]
        return found
    found += _volume(name, now, earlier, skips)
    if now.gaps and not any(it.gaps for it in earlier):
        found.losses.append(f"{name} has words such as None in the place of values")
    for path in (path for path in earlier[-1].fields if all(path in it.fields for it in earlier)):
        before, subject = [it.fields[path] for it in earlier], f"{path or 'the value'} in {name}"
        if path not in now.fields:
            found.losses.append(f"{subject} is gone")
            continue
        found.losses += [f"{subject} {loss}" for loss in _losses(now.fields[path], before)]
        found.doubts += [f"{subject} {doubt}" for doubt in _doubts(now.fields[path], before)]
    return found


def _volume(name: str, now: Shape, earlier: Sequence[Shape], skips: bool) -> Objections:
    counts = [it.records for it in earlier if it.records is not None]
    if now.records is not None and counts:
        amount, amounts, unit, floor = now.records, counts, "record", 1 if skips else 0.5
    else:
        amount, amounts, unit, floor = now.size, [it.size for it in earlier], "byte", 0.5
    least, most = min(amounts), max(amounts)
    said = f"{name} has {count(amount, unit)}, and good runs had {least:,}{f' to {most:,}' * (most > least)}"
    is_odd = not (least * 0.75 <= amount <= most * 2) and min(abs(amount - least), abs(amount - most)) > 1
    return Objections(losses=[said]) if amount < least * floor else Objections(doubts=[said] * is_odd)


def _losses(now: Field, before: Sequence[Field]) -> Iterator[str]:
    forms = {form for it in before for form in it.forms}
    typical = [it.typical for it in before if it.typical]
    if not now.filled:
        yield from ["is empty throughout"] * all(it.filled >= 0.5 for it in before)
    elif now.values >= 3 and not now.varies and all(it.varies for it in before):
        yield "is the same in every record"
    elif forms and "text" not in forms and (new := sorted(set(now.forms) - forms)):
        yield f"is now {new[0]}, and was {' or '.join(sorted(forms))}"
    elif len(typical) == len(before) and not min(typical) / SCALE < (now.typical or 0) < max(typical) * SCALE:
        yield f"is typically {figure(now.typical or 0)}, and was {figure(typical[-1])}"


def _doubts(now: Field, before: Sequence[Field]) -> Iterator[str]:
    if 0 < now.filled < min(it.filled for it in before) / 3:
        yield f"is filled in only {now.filled:.0%} of the records"
    if now.blank_by and all(it.filled == 1 for it in before):
        yield f"is now empty in every record of one {now.blank_by}"
    least = [it.least for it in before if it.least is not None]
    if now.least is not None and least and sum(it.values for it in before) >= 10 and now.least < min(least) / SCALE:
        yield f"goes down to {figure(now.least)}, and was never under {figure(min(least))}"


def _parsed(suffix: str, text: str) -> object:
    match suffix:
        case ".json":
            return json.loads(text)
        case ".jsonl" | ".ndjson":
            return [json.loads(line) for line in text.splitlines() if line.strip()]
        case ".csv" | ".tsv":
            separator = max(",;\t", key=text.partition("\n")[0].count)
            return list(csv.DictReader(io.StringIO(text), delimiter=separator, restkey="extra cells"))
    return None


def _gather(
    data: object, path: str, leaves: dict[str, list[object]], lengths: list[int], in_record: bool = False
) -> None:
    if isinstance(data, dict) and (in_record or len(data) <= _MOST_KEYS):
        for key, value in data.items():
            _gather(value, f"{path}.{key}".lstrip(".")[:100], leaves, lengths, in_record)
    elif isinstance(data, dict | list):
        lengths += [len(data)] * (not in_record)
        for value in list(data.values() if isinstance(data, dict) else data)[:_SAMPLE]:
            _gather(value, path, leaves, lengths, in_record=True)
    else:
        leaves[path].append(data)


def _field(values: list[object], others: Mapping[str, list[object]]) -> Field:
    blanks = [bool(_BLANK.fullmatch(str(value).strip())) for value in values]
    filled = [value for value, is_blank in zip(values, blanks, strict=True) if not is_blank]
    forms = [_form(value) for value in filled]
    numbers = [abs(float(str(it))) for it, form in zip(filled, forms, strict=True) if "number" in form]
    numbers = list(filter(math.isfinite, numbers))
    return Field(
        values=len(values),
        filled=len(filled) / len(values),
        varies=len(set(map(str, filled))) > 1,
        forms=sorted(set(forms)),
        least=min(numbers, default=None),
        typical=median(numbers) if numbers else None,
        blank_by=_group_of(blanks, values, others) if filled and sum(blanks) >= 3 else None,
    )


def _group_of(blanks: list[bool], own: list[object], others: Mapping[str, list[object]]) -> str | None:
    for path, values in islice(others.items(), MOST_FIELDS):
        if values is not own and len(values) == len(own):
            lacking = {str(value) for value, is_blank in zip(values, blanks, strict=True) if is_blank}
            if len(lacking) == 1 and sum(str(value) in lacking for value in values) == sum(blanks):
                return path
    return None


def _form(value: object) -> str:
    if not isinstance(value, str):
        return "true or false" if isinstance(value, bool) else "number"
    if _NUMERAL.fullmatch(value.strip()):
        return "number as text"
    if date := _DATE.match(value):
        return "a date like " + re.sub(r"\d+", lambda digits: "0000" if len(digits[0]) == 4 else "00", date[0])
    return "text"
