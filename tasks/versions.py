"""Every version of a file that Pulse has written or overwritten, under its digest.

They are kept beside the ledger and not in it, since an owner's file may hold a credential.
"""

from pathlib import Path

from prefect_pulse.errors import InputError
from prefect_pulse.settings import home
from prefect_pulse.tasks import drafts
from prefect_pulse.tasks.sandbox.scratch import scratch_name
from prefect_pulse.workflow.folder import digest


def store_version(content: bytes | None, holder: str) -> str | None:
    """`holder` is that of a lease which the caller has. It tells this draft from one that a kill has left."""
    if content is None:
        return None
    version, draft = digest(content), journal() / scratch_name(holder)
    if not (target := version_file(version)).exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            drafts.write(draft, content, like=target)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    return version


def version_file(version: str) -> Path:
    return journal() / version[:2] / version


def journal() -> Path:
    return home() / "journal"


def fetch_version(version: str | None) -> bytes | None:
    if version and not version_file(version).exists():
        raise InputError("The earlier version of that file is not on this machine, so it cannot be put back.")
    return None if version is None else version_file(version).read_bytes()
