"""What a step left in its declared outputs."""

from pathlib import Path

from prefect_pulse.policy.runs import Outputs
from prefect_pulse.policy.shapes import Shape, shape_of
from prefect_pulse.tasks.secrets import Secrets
from prefect_pulse.workflow.folder import Workflow
from prefect_pulse.workflow.paths import files_at
from prefect_pulse.workflow.plan import Step
from prefect_pulse.workflow.privacy import Privacy

MOST_PARSED_BYTES = 5_000_000
_NOTHING = {b"", b"[]", b"{}", b"null"}

Stamps = dict[str, set[tuple[Path, int, int, int]]]


def stamps(folder: Path, outputs: list[str]) -> Stamps:
    stats = {output: [(file, file.stat()) for file in files_at(folder / output)] for output in outputs}
    return {name: {(file, it.st_mtime_ns, it.st_ctime_ns, it.st_size) for file, it in stats[name]} for name in stats}


def undelivered(folder: Path, before: Stamps) -> Outputs:
    after = stamps(folder, list(before))
    return Outputs(
        missing=[output for output in after if not (folder / output).exists()],
        empty=[output for output in after if all(map(_is_empty, files_at(folder / output)))],
        untouched=[output for output in after if after[output] <= before[output]],
    )


def shapes(workflow: Workflow, folder: Path, step: Step, secrets: Secrets) -> dict[str, Shape]:
    """Of a private file, a large one or a folder, only the size."""
    found, privacy = {}, Privacy(workflow)
    for name in step.outputs:
        files = files_at(folder / name)
        size = sum(file.stat().st_size for file in files)
        if files == [folder / name] and size <= MOST_PARSED_BYTES and not privacy.is_withheld(workflow.folder / name):
            shape = shape_of(name, files[0].read_text(encoding="utf-8-sig", errors="replace"))
            names = " ".join(shape.fields)
            fields = shape.fields if secrets.redact(names) == names else {}
            found[name] = shape.model_copy(update={"size": size, "fields": fields})
        else:
            found[name] = Shape(size=size)
    return found


def _is_empty(file: Path) -> bool:
    return file.stat().st_size < 1024 and b"".join(file.read_bytes().split()) in _NOTHING
