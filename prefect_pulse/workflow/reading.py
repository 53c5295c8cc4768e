"""From one of the owner's files to its text, and from JSON text to its model."""

import json
import stat
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from prefect_pulse.errors import InputError
from prefect_pulse.workflow.field_problems import describe
from prefect_pulse.workflow.json_syntax import decode

MAX_FILE_BYTES = 1_000_000

M = TypeVar("M", bound=BaseModel)


def read_text(path: Path) -> str:
    """The text of a file in UTF-8, UTF-16 or UTF-32, with its line endings as they are."""
    data = _read_bytes(path)
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path.name} line {line}: this is not UTF-8 text. Save the file as UTF-8.") from None


def parse(model: type[M], text: str, file_name: str) -> M:
    document = decode(text, file_name)
    try:
        return model.model_validate(document)
    except ValidationError as error:
        # Not chained, since pydantic's own message quotes the values.
        raise InputError(describe(error, model, document, file_name)) from None


def load(model: type[M], path: Path) -> M:
    return parse(model, read_text(path), path.name)


def _read_bytes(path: Path) -> bytes:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            kind = "a folder" if stat.S_ISDIR(status.st_mode) else "a pipe or a device"
            raise InputError(f"{path} is {kind}. Put a text file in its place.")
        if status.st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} has {status.st_size:,} bytes, over the limit of 1 MB. Shorten it.")
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"{path} does not exist. Create it, or run `pulse init` in its folder.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check its path and permissions.") from None
