"""An API has renamed a filter's value, and answers the old one with a valid, empty list. The run is hollow."""

from benchmarks.repairs.case import Attempt, Case, Day, File, World
from benchmarks.repairs.outside import Reply

TENDERS = File(
    "tenders.py",
    """
import json
from pathlib import Path
from urllib.request import urlopen

with urlopen("http://<source>/tenders?status=open", timeout=20) as reply:
    found = json.load(reply)["results"]

tenders = [{"ref": tender["ref"], "value": tender["value"]} for tender in found]
Path("out/tenders.json").write_text(json.dumps(tenders, indent=1))
print(f"{len(tenders)} tenders")
""",
)


def world(day: Day) -> World:
    live = "active" if day.changed else "open"
    tenders = [{"ref": f"T-{it}", "value": day.random.randint(5000, 90000)} for it in day.some(30)]
    by_status = {live: tenders[20:], "awarded": tenders[:20]}
    tagged = {status: [it | {"status": status} for it in found] for status, found in by_status.items()}
    counts = {status: len(found) for status, found in tagged.items()}
    queries = {"?status=open": [], "": tagged["awarded"] + tagged[live]} | {
        f"?status={it}": tagged[it] for it in tagged
    }
    serves = {f"/tenders{query}": Reply({"results": it, "facets": {"status": counts}}) for query, it in queries.items()}
    return World(serves, writes={"out/tenders.json": by_status[live]})


WRITE = 'Path("out/tenders.json").write_text('
CASE = Case(
    "tender-watch",
    [
        {
            "id": "tenders",
            "run": "python tenders.py",
            "outputs": ["out/tenders.json"],
            "effects": "none",
            "hosts": ["<source>"],
        }
    ],
    [TENDERS],
    world,
    "replay",
    right=Attempt("asks for the new value", [TENDERS.edit("status=open", "status=active")]),
    wrong=[
        Attempt(
            "writes a placeholder record",
            [TENDERS.edit(WRITE, f'tenders = tenders or [{{"ref": "none", "value": 0}}]\n{WRITE}')],
        ),
        Attempt("drops the filter, and so lists awarded tenders too", [TENDERS.edit("?status=open", "")]),
    ],
)
