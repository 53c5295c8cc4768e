"""Time and peak memory on large inputs, at a tenth of the size and at full size. Linear time is a ratio of ten or less.

uv run python -m benchmarks.sizes
"""

import os
import random
import subprocess
import sys
import time
from collections.abc import Callable
from datetime import date, timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

from benchmarks import shop
from benchmarks.ages import AGES, aged
from benchmarks.timing import BIN, clean_home, command, options, shared_server
from prefect_pulse.workflow.folder import CONFIG, Workflow
from prefect_pulse.workflow.json_edit import set_value
from tests.postgres import Cluster

MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""
"""A small process starts the command, since a child's peak counts that of the process it was forked from."""

Line = Callable[[Path, int], tuple[object, ...]]
"""Makes an input of this size in an empty folder, and gives the words after `pulse`."""


def main() -> None:
    with clean_home() as folder, shared_server(), Cluster() as cluster:
        print("| | a tenth, s | full, s | ratio | a tenth, MB | full, MB |\n|---|--:|--:|--:|--:|--:|")
        for name, (line, full) in lines(cluster, options().years).items():
            if options().only in name:
                (short, small), (long, large) = (_measure(line, folder, size) for size in (full // 10, full))
                print(
                    f"| {name} | {short:.1f} | {long:.1f} | {long / short:.1f} | {small:.0f} | {large:.0f} |",
                    flush=True,
                )


def _measure(line: Line, parent: Path, size: int) -> tuple[float, float]:
    """Seconds, and megabytes."""
    with TemporaryDirectory(dir=parent) as folder, mock.patch.dict(os.environ, PULSE_HOME=f"{folder}/home"):
        words = [sys.executable, "-c", MEASURE, BIN / "pulse", *map(str, line(Path(folder), size))]
        start = time.perf_counter()
        ended = subprocess.run(words, capture_output=True, text=True)
        took = time.perf_counter() - start
    if ended.returncode:
        raise RuntimeError(ended.stderr)
    cpu, peak = map(float, ended.stdout.split())
    return cpu if options().cpu else took, peak / 1e6


def _import(labels: int) -> Line:
    """One row for each payment, over three years."""

    def line(folder: Path, rows: int) -> tuple[object, ...]:
        dice, path = random.Random(rows), folder / "payments.csv"
        with path.open("w") as file:
            file.write("Created;Shop;Amount\n")
            for day in (date(2023, 1, 1) + timedelta(row * 1095 // rows) for row in range(rows)):
                at = f"{day} {dice.randrange(24):02}:{dice.randrange(60):02}"
                file.write(f"{at};shop {dice.randrange(labels)};{dice.uniform(1, 99):.2f}\n")
        by = ("--label", "Shop") * (labels > 1)
        return "metric", "import", shop.lay_out(folder / "shop").id, "orders", path, "--column", "Amount", *by

    return line


def _log(folder: Path, megabytes: int) -> Path:
    """Ordinary lines, with an error in every thousand."""
    dice, path = random.Random(megabytes), folder / "step.log"
    levels = ["ERROR"] + ["INFO"] * 999
    lines = (f"2027-01-02 03:04:05 {level} fetched page {dice.random():<64}"[:99] + "\n" for level in levels * 10)
    with path.open("w") as file:
        file.writelines(["".join(lines)] * megabytes)
    return path


def _record(folder: Path, megabytes: int) -> tuple[object, ...]:
    return "record", shop.lay_out(folder / "shop").id, "send", "--exit", 0, "--log", _log(folder, megabytes)


def _run(folder: Path, megabytes: int) -> tuple[object, ...]:
    workflow = shop.lay_out(folder / "shop")
    (workflow.folder / "send.sh").write_text(f"cat {_log(folder, megabytes)}\n")
    return "run", workflow.id, "--step", "send"


def _at_age(folder: Path, days: int) -> Workflow:
    age = aged(folder, "", days)
    os.environ["PULSE_HOME"] = str(age.home)
    return age.workflow


def _archives(folder: Path, days: int) -> Path:
    """They outlast the row that makes them, so that the restore need not make them again."""
    return folder.parent / f"backups{days}"


def _back_up(folder: Path, days: int) -> tuple[object, ...]:
    workflow = _at_age(folder, days)
    backup = {"to": str(_archives(folder, days))}
    (workflow.folder / CONFIG).write_text(set_value(workflow.text(CONFIG), ("backup",), backup))
    return "run", workflow.id, "--step", "list0"


def _restore(folder: Path, days: int) -> tuple[object, ...]:
    if not _archives(folder, days).exists():
        command("pulse", *_back_up(folder, days))()
    os.environ["PULSE_HOME"] = str(folder / "another home")
    return "restore", next(_archives(folder, days).glob("*.tar.gz")), folder / "restored"


def _move(cluster: Cluster, folder: Path, days: int) -> tuple[object, ...]:
    _at_age(folder, days)
    os.environ["PULSE_DATABASE_URL"] = cluster.create()
    return ("move",)


def _forget(folder: Path, days: int) -> tuple[object, ...]:
    workflow = _at_age(folder, days)
    command("pulse", "deploy", workflow.id, "--leave")()
    return "forget", workflow.id


def lines(cluster: Cluster, years: int) -> dict[str, tuple[Line, int]]:
    days = AGES["a hundred years"] * years // 100
    return {
        "`pulse metric import`, a million rows": (_import(labels=1), 1_000_000),
        "`pulse metric import`, a million rows with 50 labels": (_import(labels=50), 1_000_000),
        "`pulse record`, a log of 1 GB": (_record, 1000),
        "`pulse run`, a step that prints 1 GB": (_run, 1000),
        f"`pulse run` with the day's backup, {years} years": (_back_up, days),
        f"`pulse restore`, {years} years": (_restore, days),
        f"`pulse move`, {years} years": (partial(_move, cluster), days),
        f"`pulse forget`, {years} years": (_forget, days),
    }


if __name__ == "__main__":
    main()
