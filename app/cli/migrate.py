import json as json_text
import os
import shutil
from collections import Counter
from contextlib import nullcontext
from itertools import count as numbers_from
from pathlib import Path

from pydantic import BaseModel

from prefect_pulse.app.cli.arguments import Dir, Flag, Json
from prefect_pulse.app.cli.terminal import ask, is_interactive, show, show_json
from prefect_pulse.deployments.connection import connected
from prefect_pulse.errors import InputError
from prefect_pulse.ledger import backlog, timer, workflows
from prefect_pulse.ledger.backlog_file import OldIssue, read_backlog
from prefect_pulse.policy.schedule import NextPulse
from prefect_pulse.tasks import files
from prefect_pulse.tasks.secrets import Secrets
from prefect_pulse.wording import count, listing, moment, printable
from prefect_pulse.workflow.folder import CONFIG, PLAN, Workflow
from prefect_pulse.workflow.plan import Plan
from prefect_pulse.workflow.reading import load, read_text
from prefect_pulse.workflow.soul import parse_soul
from prefect_pulse.workflow.upgrade import Upgrade, upgrade


class Imported(BaseModel):
    open: int = 0
    parked: int = 0
    closed: int = 0
    known: int = 0
    """Brought in before, and left as they are."""


class Migration(BaseModel):
    changes: list[str]
    diff: str
    issues: Imported | None
    written: bool = False
    old_file: str | None = None
    undo: str | None = None
    next_pulse: NextPulse | None = None


def migrate(
    reference: Dir,
    /,
    *,
    issues: Path | None = None,
    dry_run: Flag = False,
    json: Json = False,
) -> None:
    """
    Args:
        issues: An old backlog to bring in, as JSON or CSV.
        dry_run: Show what would change, and change nothing.
    """
    folder = workflows.locate(reference)
    upgraded = upgrade(read_text(folder / CONFIG))
    workflow = Workflow(folder, upgraded.config, load(Plan, folder / PLAN), parse_soul(""))
    old_issues = _read(issues, workflow) if issues else []
    new = backlog.unknown(workflow.id, old_issues)
    imported = Imported(**Counter(str(old.state) for old in new), known=len(old_issues) - len(new))
    migration = Migration(changes=upgraded.changes, diff=upgraded.diff, issues=imported if issues else None)
    if not json:
        _show_changes(migration)
    if (upgraded.changes or new) and not dry_run and (json or _is_wanted()):
        _make(migration, workflow, upgraded, new)
    if json:
        show_json(migration)
    else:
        _show_outcome(migration, workflow)


def _read(path: Path, workflow: Workflow) -> list[OldIssue]:
    secrets = Secrets(workflow)
    with connected() if secrets.in_blocks else nullcontext():
        return read_backlog(path.expanduser(), secrets.redact)


def _is_wanted() -> bool:
    return not is_interactive() or ask("Make these changes?", "yes", ("yes", "no")) == "yes"


def _make(migration: Migration, workflow: Workflow, upgraded: Upgrade, new: list[OldIssue]) -> None:
    workflows.register(workflow)  # The journal needs it registered, and until the write its file may not load.
    if upgraded.changes:
        migration.old_file, migration.undo = _save(workflow, upgraded)
    backlog.bring_in(workflow.id, new)
    migration.written = True
    if workflow.config.pulse.enabled:
        migration.next_pulse = timer.next_pulse(workflow.id, workflow.config.pulse.schedule)


def _save(workflow: Workflow, upgraded: Upgrade) -> tuple[str, str]:
    """Returns the name of the old file's copy, and the change that undoes it all."""
    path = workflow.folder / CONFIG
    with files.turn_on(workflow.id) as folder:
        if read_text(path) != upgraded.before:
            raise InputError(f"{CONFIG} was edited meanwhile, so nothing was changed. Run pulse migrate again.")
        old, copy = path.read_bytes(), _unused_copy(path)
        contents = {copy.name: old, CONFIG: upgraded.after.encode(json_text.detect_encoding(old))}
        change = folder.write(f"Upgraded {CONFIG}", contents, by_owner=True)
        shutil.copymode(path, copy)
    assert change
    return copy.name, change.ref


def _unused_copy(path: Path) -> Path:
    copies = (path.with_name(f"{path.name}.old{f'.{number}' if number > 1 else ''}") for number in numbers_from(1))
    return next(copy for copy in copies if not os.path.lexists(copy))


def _show_changes(migration: Migration) -> None:
    if migration.changes:
        print(printable(migration.diff), end="\n\n")
    else:
        show(f"{CONFIG} needs no upgrade.")
    for sentence in migration.changes:
        show(sentence, "  - ", "    ")
    if imported := migration.issues:
        new = imported.model_dump(exclude={"known"}, exclude_defaults=True)
        states = listing([f"{number:,} {state}" for state, number in new.items()])
        show(f"{count(sum(new.values()), 'issue')} to bring in: {states}." if new else "No issue to bring in.")
        if imported.parked:
            show("The next pass hands each parked one to Technical, or closes it if its review found nothing wrong.")
        if imported.known:
            show(f"{count(imported.known, 'issue')} came in before.")


def _show_outcome(migration: Migration, workflow: Workflow) -> None:
    show("Saved." if migration.written else "Nothing changed.")
    if migration.undo:
        show(f"The old file is kept as {migration.old_file}. To put it back: pulse undo {migration.undo}")
    if migration.next_pulse:
        show(f"Next Pulse: {moment(migration.next_pulse.at, workflow.zone)}, because {migration.next_pulse.reason}.")
    elif not workflow.config.pulse.enabled:
        show("Pulse stays off.")
