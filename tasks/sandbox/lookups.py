"""What a traced command missed by running in a sandbox. To it, a file that is not there just seems not to exist."""

import os
import re
from fnmatch import translate
from pathlib import Path

from prefect_pulse.tasks.sandbox import tracer
from prefect_pulse.tasks.sandbox.mounts import Mounts, private_home
from prefect_pulse.workflow.folder import WORK

_MOST_BYTES = 20_000_000
_NO_LOSS = (
    # The state of the machine.
    "/proc /proc/* /sys /sys/* /dev /dev/* /run /run/* /var/run /var/run/*",
    # Its settings, which libraries do the same without.
    "/etc/ssl* /etc/pki* /etc/gnutls* /etc/selinux* /etc/terminfo* /etc/apache* /etc/httpd* /etc/locale.* /etc/ld.so.*",
    "/etc/resolv.conf /etc/host.conf /etc/gai.conf /etc/hostname /etc/machine-id /etc/mtab /etc/*-release",
    "/etc/*_version /etc/gitconfig /etc/inputrc /etc/wgetrc /etc/npmrc /etc/matplotlibrc",
    "/usr/etc /usr/etc/npmrc /usr/local/etc /usr/local/etc/npmrc",
    # What interpreters and their tools keep for themselves.
    "~/.cache ~/.cache/* ~/.npm ~/.npm/* ~/.local/share/uv* ~/.local/share/fonts* ~/.config/matplotlib /var/cache*",
    "/tmp/uv-*.lock /tmp/hsperfdata_* /tmp/node-compile-cache*",
    # Folders that are only passed on the way to those.
    "/var /var/tmp /opt ~/.config ~/.local ~/.local/share",
)
_is_no_loss = re.compile("|".join(map(translate, " ".join(_NO_LOSS).split()))).match
_TEMPORARY = (Path("/tmp"), Path("/var/tmp"))


def missed(report: Path, mounts: Mounts) -> list[Path] | None:
    """The places that it would have read or written in a real run. None if it could not be traced."""
    with report.open("rb") as file:
        *entries, end = file.read(_MOST_BYTES).split(b"\0")
    uses = ((entry[:1], Path(os.fsdecode(entry[1:]))) for entry in entries)
    found = (path for use, path in uses if _matters(path, mounts.origin) and _differs(use, path, mounts))
    return sorted(set(found)) if end == tracer.END else None


def _matters(path: Path, folder: Path) -> bool:
    if path.is_relative_to(folder):  # All else is in the copy, or has a tripwire in its place.
        return path.is_relative_to(folder / ".git") or path.is_relative_to(folder / WORK)
    home = private_home()
    return not _is_no_loss(f"~/{path.relative_to(home)}" if path.is_relative_to(home) else str(path))


def _differs(use: bytes, path: Path, mounts: Mounts) -> bool:
    is_inside = path.is_relative_to(mounts.origin)
    if os.path.lexists(path):
        return use != tracer.LISTED or not (is_inside or mounts.has_all_of(path))
    return use == tracer.MADE and not is_inside and next(filter(os.path.lexists, path.parents)) not in _TEMPORARY
