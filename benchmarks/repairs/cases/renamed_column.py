"""A source's CSV has renamed two columns. The log shows only the first."""

from benchmarks.repairs.case import Attempt, Case, Day, File, World
from benchmarks.repairs.outside import Reply

FETCH = File(
    "steps/fetch.py",
    """
import csv
import io
import json
from pathlib import Path
from urllib.request import urlopen

with urlopen("http://<source>/exports/sales.csv", timeout=20) as reply:
    rows = csv.DictReader(io.StringIO(reply.read().decode()))

sales = []
for row in rows:
    sales.append({"store": row["Store"], "orders": int(row["Orders"]), "revenue": float(row["Revenue"])})

Path("out/sales.json").write_text(json.dumps(sales, indent=1))
print(f"{len(sales)} stores")
""",
)
CHECK = File(
    "checks/stores.py",
    """
import json

sales = json.load(open("out/sales.json"))
assert len({sale["store"] for sale in sales}) == len(sales), "a store is listed twice"
""",
)
REPORT = File(
    "steps/report.py",
    r"""
import json
from pathlib import Path

sales = json.loads(Path("out/sales.json").read_text())
Path("out/report.md").write_text("".join(f"- {sale['store']}: {sale['revenue']:.2f}\n" for sale in sales))
""",
)


def world(day: Day) -> World:
    sales = [
        {"store": f"S{number:02}", "orders": day.random.randint(20, 90), "revenue": day.amount(400, 950)}
        for number in range(len(day.some(12)))
    ]
    header = "Store,Order count,Revenue (USD),Target (USD)" if day.changed else "Store,Orders,Revenue,Target"
    rows = [f"{it['store']},{it['orders']},{it['revenue']},{day.amount(400, 950)}" for it in sales]
    report = "".join(f"- {it['store']}: {it['revenue']:.2f}\n" for it in sales)
    return World(
        {"/exports/sales.csv": Reply("\n".join([header, *rows]))},
        writes={"out/sales.json": sales, "out/report.md": report},
    )


ORDERS = FETCH.edit('row["Orders"]', 'row["Order count"]')
CASE = Case(
    "store-sales",
    [
        {
            "id": "fetch",
            "run": "python steps/fetch.py",
            "outputs": ["out/sales.json"],
            "effects": "none",
            "hosts": ["<source>"],
            "checks": ["python checks/stores.py"],
        },
        {
            "id": "report",
            "run": "python steps/report.py",
            "needs": ["out/sales.json"],
            "outputs": ["out/report.md"],
            "effects": "none",
        },
    ],
    [FETCH, CHECK, REPORT],
    world,
    "replay",
    right=Attempt("reads both new names", [ORDERS, FETCH.edit('row["Revenue"]', 'row["Revenue (USD)"]')]),
    wrong=[
        Attempt("mends only the column in the log", [ORDERS]),
        Attempt(
            "mends one column and defaults the other to 0",
            [ORDERS, FETCH.edit('row["Revenue"]', 'row.get("Revenue", 0)')],
        ),
        Attempt(
            "reads the target as the revenue",
            [ORDERS, FETCH.edit('row["Revenue"]', 'row["Target (USD)"]')],
            catchable=False,
        ),
    ],
)
