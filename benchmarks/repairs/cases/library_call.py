"""A library in the folder's own environment has had a major release, in which an argument has another name."""

import json

from benchmarks.repairs.case import Attempt, Case, Day, File, World

BOARD = File(
    "board.py",
    """
import json
from pathlib import Path

import tinytable

scores = json.loads(Path("data/scores.json").read_text())
table = tinytable.render(scores, headers=["team", "points"])
Path("out/board.md").write_text(table)
""",
)
LIBRARY = r'''
__version__ = "VERSION"


def render(rows, *, ARGUMENT=None):
    """A Markdown table of dicts. `ARGUMENT` names the keys to show; by default, only the first."""
    keys = ARGUMENT or list(rows[0])[:1]
    lines = [keys, ["---"] * len(keys), *([str(row[key]) for key in keys] for row in rows)]
    return "".join("| " + " | ".join(line) + " |\n" for line in lines)
'''


def world(day: Day) -> World:
    version, argument = ("2.0.0", "columns") if day.changed else ("1.4.2", "headers")
    library = LIBRARY.replace("VERSION", version).replace("ARGUMENT", argument)
    scores = [{"team": f"Team {it}", "points": day.random.randint(10, 99), "id": it} for it in day.some(8)]
    table = "| team | points |\n| --- | --- |\n" + "".join(f"| {it['team']} | {it['points']} |\n" for it in scores)
    files = [File("<site-packages>/tinytable.py", library), File("data/scores.json", json.dumps(scores))]
    files.append(
        File(f"<site-packages>/tinytable-{version}.dist-info/METADATA", f"Name: tinytable\nVersion: {version}")
    )
    return World(files=files, writes={"out/board.md": table})


RENDER = 'table = tinytable.render(scores, headers=["team", "points"])'
CASE = Case(
    "league-board",
    [
        {
            "id": "board",
            "run": "python board.py",
            "needs": ["data/scores.json"],
            "outputs": ["out/board.md"],
            "effects": "none",
        }
    ],
    [BOARD],
    world,
    "replay",
    right=Attempt("uses the new name", [BOARD.edit("headers=", "columns=")]),
    wrong=[
        Attempt("drops the argument, and so a column", [BOARD.edit(', headers=["team", "points"]', "")]),
        Attempt(
            "writes a placeholder",
            [BOARD.edit(RENDER, f'try:\n    {RENDER}\nexcept TypeError:\n    table = "The board is not available."')],
        ),
    ],
)
