"""Each command as a user runs it, against importing Prefect, on small and large inputs.

uv run python -m benchmarks.commands
"""

import random
from datetime import date, timedelta
from pathlib import Path

from benchmarks.history import add_history
from benchmarks.timing import clean_home, command, report, side_by_side
from prefect_pulse.app.demo import sample
from prefect_pulse.deployments import embedded

BASELINE = "`from prefect import flow`"


def main() -> None:
    with clean_home() as folder:
        ages = {"new": 0, "ten years": 3653, "a hundred years": 36530}
        ids = {age: sample.set_up(folder / f"aged{days}") for age, days in ages.items()}
        for age, workflow in ids.items():
            add_history(workflow, ages[age], seed=ages[age])
        new, baseline = ids["new"].id, {BASELINE: command("python", "-c", "from prefect import flow")}

        reads = {f"`pulse status`, {age}": command("pulse", "status", it.id) for age, it in ids.items()}
        reads |= {
            f"`pulse {name}`, ten years": command("pulse", name, ids["ten years"].id)
            for name in ("notes", "check", "schedule")
        }
        report(side_by_side(reads | baseline, rounds=9), BASELINE)

        inputs = {}
        for rows in (1000, 100_000, 1_000_000):
            words = ("metric", "import", new, f"rows{rows}", export(folder, rows), "--kind", "flow")
            inputs[f"`pulse metric import`, {rows:,} rows"] = command("pulse", *words)
        for megabytes in (1, 10, 100):
            words = ("record", new, "collect", "--exit", 0, "--log", log(folder, megabytes))
            inputs[f"`pulse record`, a log of {megabytes} MB"] = command("pulse", *words)
        report(side_by_side(inputs | baseline, rounds=3), BASELINE)

        with embedded.in_use():
            flows = {"`pulse run`, three steps": command("pulse", "run", new)}
            flows |= {
                f"`pulse now`, idle, {age}": command("pulse", "now", ids[age].id)
                for age in ("ten years", "a hundred years")
            }
            report(side_by_side(flows | baseline, rounds=5), BASELINE)


def export(folder: Path, rows: int) -> Path:
    """One row for each payment, over three years."""
    dice, path = random.Random(rows), folder / f"{rows}.csv"
    days = (date(2024, 1, 1) + timedelta(row * 1095 // rows) for row in range(rows))
    lines = (f"{day} {dice.randrange(24):02}:{dice.randrange(60):02};{dice.uniform(1, 99):.2f}\n" for day in days)
    path.write_text("Created;Amount\n" + "".join(lines))
    return path


def log(folder: Path, megabytes: int) -> Path:
    """Ordinary lines, with an error in every thousand."""
    dice, path = random.Random(megabytes), folder / f"{megabytes}.log"
    levels = ["ERROR"] + ["INFO"] * 999
    lines = (f"2027-01-02 03:04:05 {level} fetched page {dice.random():<64}"[:99] + "\n" for level in levels * 10)
    path.write_text("".join(lines) * megabytes)
    return path


if __name__ == "__main__":
    main()
