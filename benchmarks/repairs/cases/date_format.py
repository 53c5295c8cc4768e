"""A file that another system drops off now has 05/03/2026 for 2026-03-05."""

from datetime import timedelta

from benchmarks.repairs.case import Attempt, Case, Day, File, World

IMPORT = File(
    "steps/readings.py",
    """
import csv
import json
from datetime import datetime
from pathlib import Path


def day_of(row):
    return datetime.strptime(row["date"], "%Y-%m-%d").date().isoformat()


with open("inbox/meter.csv", newline="") as file:
    readings = [{"day": day_of(row), "kwh": float(row["kwh"])} for row in csv.DictReader(file)]

Path("out/readings.json").write_text(json.dumps(readings, indent=1))
""",
)


def world(day: Day) -> World:
    used = {day.date + timedelta(days=offset): day.amount(20, 60) for offset in range(7)}
    shown = "%d/%m/%Y" if day.changed else "%Y-%m-%d"
    table = "date,kwh\n" + "".join(f"{date:{shown}},{kwh}\n" for date, kwh in used.items())
    readings = [{"day": str(date), "kwh": kwh} for date, kwh in used.items()]
    return World(files=[File("inbox/meter.csv", table)], writes={"out/readings.json": readings})


PARSE = 'return datetime.strptime(row["date"], "%Y-%m-%d").date().isoformat()'
TODAY = f"try:\n        {PARSE}\n    except ValueError:\n        return datetime.now().date().isoformat()"
CASE = Case(
    "energy-use",
    [
        {
            "id": "readings",
            "run": "python steps/readings.py",
            "needs": ["inbox/meter.csv"],
            "outputs": ["out/readings.json"],
            "effects": "none",
        }
    ],
    [IMPORT],
    world,
    "replay",
    right=Attempt("reads the day first", [IMPORT.edit("%Y-%m-%d", "%d/%m/%Y")]),
    wrong=[
        Attempt("falls back to today", [IMPORT.edit(PARSE, TODAY)]),
        Attempt("writes the text through, where ISO dates were", [IMPORT.edit(PARSE, 'return row["date"]')]),
        Attempt("swaps day and month", [IMPORT.edit("%Y-%m-%d", "%m/%d/%Y")], catchable=False),
    ],
)
