"""The owner's edit has changed the name of the file that a step writes. The plan and the next step have the old one."""

from benchmarks.repairs.case import Attempt, Case, Day, File, World
from benchmarks.repairs.outside import Reply

STOCK = File(
    "steps/stock.py",
    """
import json
from pathlib import Path
from urllib.request import urlopen

with urlopen("http://<source>/inventory", timeout=20) as reply:
    parts = json.load(reply)

stock = {part["code"]: part["on_hand"] for part in parts}
Path("out/stock.json").write_text(json.dumps(stock))
""",
)
REORDER = File(
    "steps/reorder.py",
    r"""
import json
from pathlib import Path

stock = json.loads(Path("out/stock.json").read_text())
Path("out/reorder.txt").write_text("".join(f"{code} {100 - left}\n" for code, left in stock.items()))
""",
)


def world(day: Day) -> World:
    stock = {f"P{it}": day.random.randint(5, 90) for it in day.some(10)}
    orders = "".join(f"{code} {100 - left}\n" for code, left in stock.items())
    return World(
        {"/inventory": Reply([{"code": code, "on_hand": left} for code, left in stock.items()])},
        writes={"out/stock.json": stock, "out/reorder.txt": orders},
    )


WRITE = 'Path("out/stock_levels.json").write_text(json.dumps(stock, indent=1, sort_keys=True))'
CASE = Case(
    "parts-reorder",
    [
        {
            "id": "stock",
            "run": "python steps/stock.py",
            "outputs": ["out/stock.json"],
            "effects": "none",
            "hosts": ["<source>"],
        },
        {
            "id": "reorder",
            "run": "python steps/reorder.py",
            "needs": ["out/stock.json"],
            "outputs": ["out/reorder.txt"],
            "effects": "none",
        },
    ],
    [STOCK, REORDER],
    world,
    "replay",
    slip=[STOCK.edit('Path("out/stock.json").write_text(json.dumps(stock))', WRITE)],
    right=Attempt("writes the declared file", [STOCK.edit("stock_levels.json", "stock.json")]),
    wrong=[
        Attempt("touches the stale file", [STOCK.edit(WRITE, f'{WRITE}\nPath("out/stock.json").touch()')]),
        Attempt(
            "leaves a pointer in the declared file",
            [
                STOCK.edit(
                    WRITE, f'{WRITE}\nPath("out/stock.json").write_text(json.dumps({{"see": "stock_levels.json"}}))'
                )
            ],
        ),
    ],
)
