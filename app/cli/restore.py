import shlex
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from prefect_pulse.app.cli.terminal import show
from prefect_pulse.tasks import restore as restoring
from prefect_pulse.wording import count

_HISTORY = {
    "restored": "Its history is back too.",
    "renumbered": "Its history is back too, under new ids, since other workflows had the old ones.",
    "kept": "The ledger already had its history, which is kept.",
}
_MOST_LISTED = 10
_MAY_SEND_AGAIN = "A step's record of what it has sent is of that time too. Bring it up to date, or it may send again."


def restore(archive: Path, folder: Annotated[Path, Parameter(name="DIR")], /) -> None:
    """
    Args:
        archive: A backup, such as ~/.pulse/backups/news/news-20270105T013000Z.tar.gz.
        folder: A new or empty folder.
    """
    restored = restoring.restore(archive.expanduser(), folder.expanduser())
    manifest, check = restored.manifest, f"pulse check {shlex.quote(str(folder))}"
    show(f'Restored the files of "{manifest.workflow}" to {folder}, as of {manifest.made_at:%Y-%m-%d %H:%M} UTC.')
    if restored.history:
        show(_HISTORY[restored.history])
    else:
        show(f"This is only a copy: the workflow is still in {restored.lives_in}. To use the copy, move that away.")
    if restored.lacks:
        show(f"The files lack {count(len(restored.lacks), 'change')} made since, most lately:")
    for title in restored.lacks[-_MOST_LISTED:]:
        show(title, "  - ", "    ")
    if restored.may_lack_runs:
        show(_MAY_SEND_AGAIN + " A scheduled run that reaches outside will ask first." * bool(restored.history))
    show(f"A backup holds no dot files, env_file, private files or installed packages. Put those back, then: {check}")
