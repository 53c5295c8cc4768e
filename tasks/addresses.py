"""Where an address came from. An address can carry data out, so one that a model composed must never pass as found."""

import os
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from urllib.parse import unquote_plus

from prefect_pulse.ledger import changes
from prefect_pulse.ledger.views.history import was_at_work
from prefect_pulse.tasks.versions import version_file
from prefect_pulse.workflow.folder import OWNER_FILES, Workflow, digest
from prefect_pulse.workflow.privacy import Privacy

MAX_ADDRESS = 2000
MOST_FILES = 2000
MAX_FILE_BYTES = 2_000_000

_WHOLE = re.compile(r"""https?://[^\s<>"`\\]+""")
_DELIMITED = re.compile(r"""https?://(?:[^\s<>"`\\'()\[\],|]|\([^\s()]*\))+""")
_ADDRESS_LIKE = re.compile(r"(?<!\S)(?!site:)\S+\.\w+(?::\d+)?[/?#]\S+")


def is_address(text: str) -> bool:
    return len(text) <= MAX_ADDRESS and text.isprintable() and bool(_WHOLE.fullmatch(text))


def addresses_in(text: str) -> set[str]:
    """Prose, Markdown and CSV each end an address differently, so every reading of it counts."""
    found = {*_WHOLE.findall(text), *_DELIMITED.findall(text)}
    return found | {address.rstrip(".,;:!?*") for address in found}


def echoes(url: str, query: str) -> bool:
    """Some engines answer with the address that the query spells, or with one that has the query as a parameter."""
    address, asked = _letters(re.sub(r"^https?://(www\.)?", "", url)), _letters(query)
    parameters = _letters(url.partition("?")[2])
    spelled = (_letters(word.split("://")[-1]) for word in _ADDRESS_LIKE.findall(query))
    return address in asked or bool(asked and asked in parameters) or any(word in address for word in spelled)


def is_owners(url: str, workflow: Workflow) -> bool:
    """Whether the owner wrote this very address in one of their files."""
    for name, path in _source_files(workflow):
        content = path.read_bytes()
        if _holds(content, url):
            writes = changes.by_pulse(workflow.id, name)
            is_accounted_for = name in OWNER_FILES or any(after == digest(content) for _, after in writes)
            if (is_accounted_for or not _was_left_by_a_run(path, workflow)) and not _was_added(url, writes):
                return True
    return False


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", unquote_plus(text).casefold())


def _holds(content: bytes, url: str) -> bool:
    text = content.decode(errors="replace")
    return url in text and url in addresses_in(text)


def _source_files(workflow: Workflow) -> Iterator[tuple[str, Path]]:
    """Not what Pulse prepares, nor what steps declare, since a model's words can end up in either."""
    for path in islice(Privacy(workflow).public_files(skip="pulse"), MOST_FILES):
        name = str(path.relative_to(workflow.folder))
        is_readable = os.access(path, os.R_OK) and path.stat().st_size <= MAX_FILE_BYTES
        if is_readable and not path.is_symlink() and not workflow.producers_of(name):
            yield name, path


def _was_left_by_a_run(path: Path, workflow: Workflow) -> bool:
    """A step or an MCP tool may write a model's words to a file that nobody declared."""
    return was_at_work(workflow.id, datetime.fromtimestamp(path.stat().st_mtime, UTC))


def _was_added(url: str, writes: list[list[str | None]]) -> bool:
    """A write whose versions are not on this machine may have added anything."""

    def held(version: str | None) -> bool:
        return version is not None and _holds(version_file(version).read_bytes(), url)

    try:
        return any(held(after) and not held(before) for before, after in writes)
    except FileNotFoundError:
        return True
