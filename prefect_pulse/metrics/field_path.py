"""The number at a path, such as data.totals.0.visitors, in a JSON document."""

import json
import sys

from prefect_pulse.errors import InputError
from prefect_pulse.metrics.exports.numbers import parse_number
from prefect_pulse.wording import one_line, suggest


def number_at(document: object, field: str) -> float:
    for key in field.replace("[", ".").replace("]", "").strip("$.").split("."):
        if (
            isinstance(document, list)
            and key.removeprefix("-").isdecimal()
            and -len(document) <= int(key) < len(document)
        ):
            document = document[int(key)]
        elif isinstance(document, dict) and key in document:
            document = document[key]
        else:
            hint = suggest(key, document) if isinstance(document, dict) else ""
            raise InputError(f'the reply has no "{key}" on the path "{field}". {hint}')
    if isinstance(document, str):
        return parse_number(document)
    if isinstance(document, bool) or not isinstance(document, int | float) or not abs(document) <= sys.float_info.max:
        raise InputError(f'"{field}" is {one_line(json.dumps(document), 40)}, not a number.')
    return float(document)
