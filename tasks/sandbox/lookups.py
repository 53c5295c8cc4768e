"""What a traced command missed by running in a sandbox. To it, a file that is not there just seems not to exist."""

import os
import re
from pathlib import Path

from prefect_pulse.tasks.sandbox import tracer
from prefect_pulse.tasks.sandbox.mounts import Mounts, private_home
from prefect_pulse.workflow.folder import WORK

_MOST_BYTES = 20_000_000
_OF_THE_MACHINE = re.compile(
    r"/(?:proc|sys|dev|run|var/run|var/cache|tmp/hsperfdata_\w+|.*/\.local/share/(?:uv|fonts))(?:/|$)"
    r"|/etc/(?:ssl|pki|gnutls|selinux|terminfo|apache2?|httpd|machine-id|mtab|gitconfig|hostname)(?:/|$)"
    r"|/etc/(?:(?:resolv|host|gai|ld\.so|locale)\.\w+|\w+[-_](?:release|version)|\w+rc)$"
    r"|/(?:var|opt|.*/\.config(?:/matplotlib)?|.*/\.local(?:/share)?)$"
)
"""What libraries and interpreters look at, and do the same without."""
_TEMPORARY = (Path("/tmp"), Path("/dev/shm"))


def missed(report: Path, mounts: Mounts) -> list[Path] | None:
    """The places that it would have read or written in a real run. None if it could not be traced."""
    if not report.exists():
        return None
    with report.open("rb") as file:
        *entries, end = file.read(_MOST_BYTES).split(b"\0")
    looked = ((entry[:1], Path(os.fsdecode(entry[1:]))) for entry in entries)
    found = (path for how, path in looked if _matters(path, mounts.origin) and _differs(how, path, mounts))
    return sorted(set(found)) if end == tracer.END else None


def _matters(path: Path, folder: Path) -> bool:
    if path.is_relative_to(folder):  # All else is in the copy, or has a tripwire in its place.
        return path.is_relative_to(folder / ".git") or path.is_relative_to(folder / WORK)
    return not (_OF_THE_MACHINE.match(str(path)) or path.is_relative_to(private_home() / ".cache"))


def _differs(how: bytes, path: Path, mounts: Mounts) -> bool:
    if os.path.lexists(path):
        return how != tracer.LISTED or not (path.is_relative_to(mounts.origin) or mounts.has_all_of(path))
    return how == tracer.MADE and path.parent not in _TEMPORARY and os.path.lexists(path.parent)
