"""Replacing files by way of drafts beside them, so that none is ever seen half written."""

import os
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

_DRAFT = ".pulse-draft"


def replace(contents: Mapping[Path, bytes | Path | None]) -> None:
    """Every draft is whole before the first takes its name, so a disk that fills up changes nothing.

    None removes the file. One that is copied keeps its time, so that an old file does not look freshly written.
    """
    drafts = {target: target.with_name(f"{_DRAFT}-{number}") for number, target in enumerate(contents)}
    try:
        for target, content in contents.items():
            if content is not None:
                write(drafts[target], content, like=target)
        for target, content in contents.items():
            if content is None:
                target.unlink(missing_ok=True)
            else:
                drafts[target].replace(target)
    finally:
        for draft in filter(Path.exists, drafts.values()):
            draft.unlink()


def write(draft: Path, content: bytes | Path, like: Path) -> None:
    """It is on the disk when this returns, with the permissions of `like` if that exists."""
    draft.parent.mkdir(parents=True, exist_ok=True)
    with draft.open("wb") as file:
        if isinstance(content, Path):
            shutil.copyfile(content, draft)
            os.utime(draft, ns=(content.stat().st_atime_ns, content.stat().st_mtime_ns))
            draft.chmod(draft.stat().st_mode & content.stat().st_mode)
        else:
            file.write(content)
        file.flush()
        os.fsync(file.fileno())
    if like.exists():
        shutil.copymode(like, draft)


def create_once(path: Path, text: str) -> None:
    """For its owner alone. A link appears whole, and only the first of several processes gets to make it."""
    with NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
        draft.write(text)
        draft.flush()
        path.hardlink_to(draft.name)


def remove_beside(targets: Iterable[Path]) -> None:
    """For a caller whose turn it is to write, since then any draft was left by a kill."""
    for parent in {target.parent for target in targets}:
        for draft in parent.glob(f"{_DRAFT}*"):
            draft.unlink()
