"""One workflow at three ages, each in a ledger of its own, and timing the same thing on each.

The ledgers are built once a day, under build/, and copied. To build them ahead:

uv run python -m benchmarks.ages
"""

import os
import shutil
import statistics
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from benchmarks import history, shop
from benchmarks.timing import clean_home, options, seconds
from prefect_pulse import clock
from prefect_pulse.app import background
from prefect_pulse.ledger import database, tables
from prefect_pulse.workflow.folder import Workflow, digest

AGES = {"new": 0, "ten years": 3653, "a hundred years": 36530}
BUILT = Path(__file__).parents[1] / "build" / "histories"
SEED = 61

Work = Callable[[], object]
Case = Callable[[Workflow], Work]
"""Sets the scene, which is not timed, and gives the work, which is."""


@dataclass(frozen=True)
class Aged:
    name: str
    home: Path
    workflow: Workflow

    @contextmanager
    def current(self) -> Iterator[Workflow]:
        with mock.patch.dict(os.environ, PULSE_HOME=str(self.home)):
            yield self.workflow

    def time(self, case: Case) -> float:
        with self.current() as workflow:
            took = seconds(case(workflow))
            background.finish()  # What a request has started must end in this home.
        return took


def every_age(folder: Path) -> list[Aged]:
    return [aged(folder, name, days) for name, days in AGES.items() if days <= 366 * options().years]


def aged(folder: Path, name: str, days: int) -> Aged:
    (home := folder / f"home{days}").mkdir()
    sources = "".join(Path(module.__file__ or "").read_text() for module in (history, shop, tables))
    built = BUILT / f"{days}-{digest(f'{clock.now().date()} {SEED} {sources}')[:12]}.db"
    with mock.patch.dict(os.environ, PULSE_HOME=str(home)):
        if built.exists():
            shutil.copyfile(built, database.ledger_file())
        workflow = shop.lay_out(folder / f"shop{days}")  # The ledger takes it for a workflow that has moved.
        if not built.exists():
            history.add_history(workflow, days, SEED, history.BUSY)
            _keep(built, days)
    return Aged(name, home, workflow)


def _keep(built: Path, days: int) -> None:
    BUILT.mkdir(parents=True, exist_ok=True)
    for outdated in BUILT.glob(f"{days}-*"):
        outdated.unlink()
    database.engine().dispose()  # The last connection to close leaves everything in the one file.
    shutil.copyfile(database.ledger_file(), built.with_suffix(".part")).rename(built)


def compare(cases: Mapping[str, Case], ages: list[Aged], baseline: tuple[str, Work], rounds: int) -> None:
    """Prints a table of medians. The ages and the baseline take turns, after one round to warm up."""
    heading(ages, baseline[0])
    for name, case in cases.items():
        if options().only in name:
            turns = [
                [*(age.time(case) for age in ages), seconds(baseline[1])]
                for _ in range(1 + (options().rounds or rounds))
            ]
            *medians, theirs = map(statistics.median, zip(*turns[1:], strict=True))
            row(name, medians, theirs)


def heading(ages: list[Aged], baseline: str) -> None:
    print("| |", *(f"{age.name}, ms |" for age in ages), f"oldest to new | oldest to {baseline} |")
    print("|---|" + "--:|" * (len(ages) + 2))


def row(name: str, medians: list[float], baseline: float) -> None:
    ratios = f"{medians[-1] / medians[0]:.2f} | {medians[-1] / baseline:.2f} |"
    print(f"| {name} |", *(f"{1000 * median:,.0f} |" for median in medians), ratios, flush=True)


if __name__ == "__main__":
    with clean_home() as scratch:
        for age in every_age(scratch):
            print(f"{age.name}: {(age.home / 'ledger.db').stat().st_size / 1e6:,.0f} MB")
