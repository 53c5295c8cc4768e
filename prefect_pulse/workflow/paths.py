"""Keeping a path inside a folder."""

import os
from pathlib import Path, PurePosixPath

from prefect_pulse.errors import Refused

MAX_PATH, MAX_NAME = 1000, 200


def confine(folder: Path, path: str) -> Path:
    """Where `path` really leads, which must be inside `folder` once every symbolic link is followed."""
    parts = PurePosixPath(path).parts
    if not path.isprintable() or len(path) > MAX_PATH or any(len(part.encode()) > MAX_NAME for part in parts):
        raise Refused("That path is too long, or holds a control character.")
    if path.startswith("/") or ".." in parts:
        raise Refused(f'{path}: give a path from the workflow folder, with no ".." in it.')
    target = Path(os.path.realpath(folder / path))
    if not target.is_relative_to(folder):
        raise Refused(f"{path} is a link that leads out of the workflow folder.")
    return target


def from_folder(folder: Path, path: str) -> Path:
    """A path that the owner wrote, which may start with ~ or lead anywhere."""
    return folder / os.path.expanduser(path)  # noqa: PTH111 - Path's own raises for an unknown ~user


def files_at(path: Path) -> list[Path]:
    """The file itself, or every file under a folder."""
    if path.is_dir():
        return sorted(file for file in path.rglob("*") if file.is_file())
    return [path] if path.is_file() else []
