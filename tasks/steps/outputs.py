"""What a run did to a step's declared outputs."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from prefect_pulse.ledger.runs import Measurement
from prefect_pulse.policy.runs import Outputs
from prefect_pulse.policy.shapes import MEASURED, Shape, shape_of
from prefect_pulse.tasks.secrets import Secrets
from prefect_pulse.workflow.folder import Workflow
from prefect_pulse.workflow.paths import files_at
from prefect_pulse.workflow.privacy import Privacy

MOST_PARSED_BYTES = 5_000_000
_NOTHING = {b"", b"[]", b"{}", b"null"}
_EDGE_BYTES, _MOST_EDGES = 512, 200


class Before:
    """The outputs as they stand before a run. Each question compares them with what is there now."""

    def __init__(self, folder: Path, outputs: list[str]) -> None:
        self.folder = folder
        self._stamps = {output: _stamps(folder / output) for output in outputs}
        newest = sorted(((stamp, file) for it in self._stamps.values() for file, stamp in it.items()), reverse=True)
        self._edges = {file: (size, _edges(file, size)) for (_, _, size), file in newest[:_MOST_EDGES] if size}

    def undelivered(self) -> Outputs:
        return Outputs(
            missing=[output for output in self._stamps if not (self.folder / output).exists()],
            empty=[output for output in self._stamps if all(map(_is_empty, files_at(self.folder / output)))],
            untouched=[output for output in self._stamps if not self._touched(output)],
        )

    def rewritten(self, output: str) -> list[Path]:
        """The files that had something in them, and no longer start with it."""
        had = {file for file, (*_, size) in self._stamps[output].items() if size}
        return [file for file in self._touched(output) if file in had and not self._kept(file)]

    def shapes(self, workflow: Workflow, secrets: Secrets) -> dict[str, Shape]:
        """Of what the run added, since old rows would hide what is wrong with new ones. Of a folder, its largest."""
        found, privacy = {}, Privacy(workflow)
        for output in filter(self._touched, self._stamps):
            sizes = {file: file.stat().st_size - self._kept(file) for file in self._touched(output)}
            file = max(sizes, key=sizes.__getitem__)
            is_private = privacy.is_withheld(workflow.folder / file.relative_to(self.folder))
            text = "" if is_private or sizes[file] > MOST_PARSED_BYTES else self._added_to(file)
            shape = shape_of(file.name, text) if text else Shape(size=0)
            names = " ".join(shape.fields)
            is_added = not self.rewritten(output) and (file != self.folder / output or bool(self._kept(file)))
            fields = shape.fields if secrets.redact(names) == names else {}
            found[output] = shape.model_copy(
                update={"size": sum(sizes.values()), "fields": fields, "is_added": is_added}
            )
        return found

    def _touched(self, output: str) -> list[Path]:
        return [
            file for file, stamp in _stamps(self.folder / output).items() if self._stamps[output].get(file) != stamp
        ]

    def _kept(self, file: Path) -> int:
        """How much of it was there before, if the run only appended to it."""
        size, edges = self._edges.get(file, (0, b""))
        return size if size and file.stat().st_size > size and _edges(file, size) == edges else 0

    def _added_to(self, file: Path) -> str:
        with file.open("rb") as content:
            header = (
                content.readline(MOST_PARSED_BYTES) if self._kept(file) and file.suffix in (".csv", ".tsv") else b""
            )
            content.seek(self._kept(file))
            return (header + content.read()).decode("utf-8-sig", errors="replace")


def shape_of_measurements(measurements: Sequence[Measurement]) -> dict[str, Shape]:
    """METRIC lines are an output too."""
    totals = {it.metric: it.value for it in measurements if not it.labels}
    return {MEASURED: shape_of("lines.json", json.dumps(totals))} if totals else {}


def _stamps(path: Path) -> dict[Path, tuple[int, int, int]]:
    stats = {file: file.stat() for file in files_at(path)}
    return {file: (it.st_mtime_ns, it.st_ctime_ns, it.st_size) for file, it in stats.items()}


def _edges(file: Path, size: int) -> bytes:
    """The start and the end of its first `size` bytes."""
    with suppress(PermissionError), file.open("rb") as content:
        start = content.read(min(size, _EDGE_BYTES))
        content.seek(max(0, size - _EDGE_BYTES))
        return start + content.read(min(size, _EDGE_BYTES))
    return b""


def _is_empty(file: Path) -> bool:
    return file.stat().st_size < 1024 and b"".join(file.read_bytes().split()) in _NOTHING
