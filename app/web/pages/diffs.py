"""Diffs: their lines by kind, and that of a change in the journal."""

from collections.abc import Iterator
from difflib import unified_diff
from typing import Literal, NamedTuple

from prefect_pulse.app.redacting import redactor
from prefect_pulse.ledger.tables import Change
from prefect_pulse.tasks.versions import version_file
from prefect_pulse.workflow.folder import Workflow


class Line(NamedTuple):
    kind: Literal["file", "skip", "added", "removed", "same"]
    text: str


def lines(diff: str) -> Iterator[Line]:
    """A file's header is told from a removed line that starts with dashes by the two lines after it."""
    rows, header = diff.removesuffix("\n").split("\n"), 0
    for index, row in enumerate(rows):
        if header:
            header -= 1
        elif [it[:3] for it in rows[index : index + 3]] == ["---", "+++", "@@ "]:
            name, header = rows[index + 1][4:], 2
            yield Line("file", name.removeprefix("b/") if row.startswith(("--- a/", "--- /dev/null")) else name)
        elif row.startswith("@@"):
            yield Line("skip", "⋯")
        elif not row.startswith("\\"):
            yield Line("added" if row[:1] == "+" else "removed" if row[:1] == "-" else "same", row[1:])


def of_change(change: Change, workflow: Workflow) -> str:
    found: list[str] = []
    for name, versions in change.files.items():
        before, after = map(_version, versions)
        found += unified_diff(before, after, name, name, lineterm="")
    with redactor(workflow) as redact:
        return redact("\n".join(found))


def _version(version: str | None) -> list[str]:
    is_kept = version and version_file(version).exists()
    return version_file(version).read_text(errors="replace").splitlines() if version and is_kept else []
