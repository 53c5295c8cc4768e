"""Tools that read the workflow's folder, and write under pulse/work/."""

from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Annotated

from pydantic import Field

from prefect_pulse.errors import Refused
from prefect_pulse.flows.actions import attempt
from prefect_pulse.flows.review import Review
from prefect_pulse.flows.tools.research import sources_read
from prefect_pulse.policy.actions import WriteWork
from prefect_pulse.tasks.secrets import Secrets
from prefect_pulse.tasks.steps.evidence import LINE
from prefect_pulse.workflow.folder import BREAKDOWNS, EDITED
from prefect_pulse.workflow.privacy import Privacy

MOST_FILES = 200
PAGE_BYTES = 16_000


def list_files(review: Review, path: str = ".") -> str:
    """The files under a folder of the workflow, with their sizes in bytes."""
    folder, privacy = review.workflow.folder, Privacy(review.workflow)
    top = privacy.readable(path)
    found = list(islice((file for file in privacy.public_files() if file.is_relative_to(top)), MOST_FILES + 1))
    lines = [f"{file.relative_to(folder)} {file.stat().st_size}" for file in found[:MOST_FILES]]
    return "\n".join(lines + ["More: list a folder further down."] * (len(found) > MOST_FILES)) or "No files."


def read_file(review: Review, path: str, offset: Annotated[int, Field(ge=0)] = 0) -> str:
    """Read a text file of the workflow, 16 KB at a time."""
    return page_of(Privacy(review.workflow).readable(path), path, offset, review.secrets)


def page_of(target: Path, path: str, offset: int, secrets: Secrets) -> str:
    if not target.is_file():
        raise Refused(f"{path} is not a file. List its folder to see what there is.")
    size = target.stat().st_size
    if offset > size:
        raise Refused(f"{path} has only {size} bytes.")
    start = max(0, offset - LINE)
    with target.open("rb") as file:
        file.seek(start)
        around = file.read(offset - start + PAGE_BYTES + LINE)
    if b"\0" in around:
        raise Refused(f"{path} is not UTF-8 text.")
    # Secrets are blanked in a wider window first, so that no choice of offset can cut one into readable halves.
    page = secrets.blank(around)[offset - start :][:PAGE_BYTES].decode("utf-8-sig", errors="replace")
    rest = size - offset - PAGE_BYTES
    return f"{page}\n[{rest} more bytes: offset={offset + PAGE_BYTES}]" if rest > 0 else page or "The file is empty."


def write_work(review: Review, path: str, content: str) -> str:
    """Write a whole file under pulse/work/, such as pulse/work/welcome-emails.md."""
    if any(map(PurePosixPath(path).is_relative_to, (BREAKDOWNS, EDITED))):
        raise Refused(f"{BREAKDOWNS}/ is evidence, and {EDITED}/ is the owner's. Write elsewhere.")
    written = attempt(WriteWork(path=path, content=content), review).text
    if sources := sources_read(review):  # Beside the work and not in it, since a draft may be sent as it is.
        attempt(WriteWork(path=f"{path}.sources.md", content=sources), review)
    return written
