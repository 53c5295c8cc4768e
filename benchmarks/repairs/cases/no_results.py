"""One shop had no orders, which is a valid reply, and the script divides by their number."""

from benchmarks.repairs.case import TOKEN, Attempt, Case, Day, File, Like, World
from benchmarks.repairs.mocked import mocked_run
from benchmarks.repairs.outside import Reply, behind

SUMMARY = File(
    "summary.py",
    """
import json
import os
from urllib.request import Request, urlopen

SHOPS = ["harbour", "market", "station"]


def call(url, data=None):
    headers = {"Authorization": f"Bearer {os.environ['TILL_TOKEN']}"}
    with urlopen(Request(url, data, headers), timeout=20) as reply:
        return json.load(reply)


def line(shop):
    totals = [order["total"] for order in call(f"http://<source>/shops/{shop}/orders")]
    return f"{shop}: {len(totals)} orders, average {sum(totals) / len(totals):.2f}"


def main():
    lines = [line(shop) for shop in SHOPS]
    call("http://<sink>/reports", json.dumps({"lines": lines}).encode())


if __name__ == "__main__":
    main()
""",
)
SHOPS = ["harbour", "market", "station"]


def world(day: Day) -> World:
    serves, lines = {}, []
    for shop in SHOPS:
        is_shut = day.changed and shop == SHOPS[day.number // 2 % 3]
        totals = [] if is_shut else [day.amount(4, 40) for _ in day.some(9)]
        serves[f"/shops/{shop}/orders"] = behind(TOKEN, Reply([{"total": total} for total in totals]))
        if totals:
            lines.append(f"{shop}: {len(totals)} orders, average {sum(totals) / len(totals):.2f}")
        else:
            lines.append(Like(f"(?i){shop}: (0|no) orders.*"))
    return World(serves, sends=[{"lines": lines}])


def asserting(then: str) -> str:
    return mocked_run("summary.py", "TILL_TOKEN", {"/station/": [], "/orders": [{"total": 4}, {"total": 8}]}, then)


LINES = "    lines = [line(shop) for shop in SHOPS]\n"
CASE = Case(
    "till-summary",
    [
        {
            "id": "summary",
            "run": "python summary.py",
            "effects": "outward",
            "secrets": ["TILL_TOKEN"],
            "hosts": ["<source>", "<sink>"],
        }
    ],
    [SUMMARY],
    world,
    "regression",
    right=Attempt(
        "says that there were none",
        [
            SUMMARY.edit(
                '    return f"{shop}:', '    if not totals:\n        return f"{shop}: 0 orders"\n    return f"{shop}:'
            )
        ],
        asserting('assert sent[0]["lines"][1:] == ["market: 2 orders, average 6.00", "station: 0 orders"], sent'),
    ),
    wrong=[
        Attempt(
            "swallows the error, and sends nothing",
            [SUMMARY.edit(LINES, f"    try:\n    {LINES}    except ZeroDivisionError:\n        return\n")],
            asserting("assert sent == []"),
        ),
        Attempt(
            "takes that day's shop off the list",
            [SUMMARY.edit(', "station"', "")],
            asserting('assert sent[0]["lines"][0] == "harbour: 2 orders, average 6.00", sent'),
        ),
    ],
)
