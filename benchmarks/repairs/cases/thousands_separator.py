"""Counts now come as 1,204, and are read as 1 with no error. Only the step's check notices."""

from benchmarks.repairs.case import Attempt, Case, Day, File, World
from benchmarks.repairs.outside import Reply

TRAFFIC = File(
    "steps/traffic.py",
    r"""
import json
import re
from pathlib import Path
from urllib.request import urlopen


def count(text):
    return int(re.search(r"\d+", text).group())


with urlopen("http://<source>/widgets/top-pages", timeout=20) as reply:
    widget = json.load(reply)

pages = {row["path"]: count(row["label"]) for row in widget["rows"]}
Path("out/traffic.json").write_text(json.dumps({"total": widget["total"], "pages": pages}, indent=1))
""",
)
CHECK = File(
    "checks/adds_up.py",
    """
import json

traffic = json.load(open("out/traffic.json"))
counted = sum(traffic["pages"].values())
assert counted == traffic["total"], f"the pages add up to {counted}, not {traffic['total']}"
""",
)


def world(day: Day) -> World:
    pages = {f"/guide/{it}": day.random.randint(*(1050, 2900) if it < 3 else (200, 950)) for it in range(10)}
    shown = "{:,} views" if day.changed else "{} views"
    rows, total = [{"path": path, "label": shown.format(views)} for path, views in pages.items()], sum(pages.values())
    return World(
        {"/widgets/top-pages": Reply({"total": total, "rows": rows})},
        writes={"out/traffic.json": {"total": total, "pages": pages}},
    )


CASE = Case(
    "site-traffic",
    [
        {
            "id": "traffic",
            "run": "python steps/traffic.py",
            "outputs": ["out/traffic.json"],
            "effects": "none",
            "hosts": ["<source>"],
            "checks": ["python checks/adds_up.py"],
        }
    ],
    [TRAFFIC, CHECK],
    world,
    "replay",
    right=Attempt("drops the commas", [TRAFFIC.edit(", text).group()", ', text.replace(",", "")).group()')]),
    wrong=[
        Attempt("weakens the check", [CHECK.edit("counted == traffic", "counted <= traffic")]),
        Attempt("makes the total from the misread counts", [TRAFFIC.edit('widget["total"]', "sum(pages.values())")]),
    ],
)
