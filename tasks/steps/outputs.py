"""Whether a step delivered its declared outputs."""

from pathlib import Path

from prefect_pulse.policy.runs import Outputs
from prefect_pulse.workflow.paths import files_at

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


def _is_empty(file: Path) -> bool:
    return file.stat().st_size < 1024 and b"".join(file.read_bytes().split()) in _NOTHING
