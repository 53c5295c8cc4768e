"""A source's times now carry an offset. The code is one file, with the Prefect flow in it."""

from datetime import UTC, datetime, time, timedelta, timezone

from benchmarks.repairs.case import TOKEN, Attempt, Case, Day, File, World
from benchmarks.repairs.outside import Reply, behind

FLOW = File(
    "flow.py",
    """
import json
import os
from datetime import datetime, timezone
from urllib.request import Request, urlopen

from prefect import flow


def call(url, data=None):
    headers = {"Authorization": f"Bearer {os.environ['WAREHOUSE_TOKEN']}"}
    with urlopen(Request(url, data, headers), timeout=20) as reply:
        return json.load(reply)


def row(parcel):
    scanned = datetime.strptime(parcel["scanned"], "%Y-%m-%dT%H:%M:%SZ").replace(tzinfo=timezone.utc)
    return {"parcel": parcel["id"], "scanned_epoch": int(scanned.timestamp())}


@flow(name="parcel-scans", log_prints=True)
def load():
    rows = [row(parcel) for parcel in call("http://<source>/scans")]
    call("http://<sink>/tables/scans", json.dumps(rows).encode())
    print(f"Loaded {len(rows)} rows")
""",
)


def world(day: Day) -> World:
    scans = {it: datetime.combine(day.date, time(day.random.randint(5, 20), it % 60), UTC) for it in day.some(10)}
    local = timezone(timedelta(hours=1))
    parcels = [
        {"id": parcel, "scanned": at.astimezone(local).isoformat() if day.changed else f"{at:%Y-%m-%dT%H:%M:%SZ}"}
        for parcel, at in scans.items()
    ]
    rows = [{"parcel": parcel, "scanned_epoch": int(at.timestamp())} for parcel, at in scans.items()]
    return World({"/scans": behind(TOKEN, Reply(parcels))}, sends=[rows])


PARSE = 'scanned = datetime.strptime(parcel["scanned"], "%Y-%m-%dT%H:%M:%SZ").replace(tzinfo=timezone.utc)'
CAUGHT = f"try:\n        {PARSE}\n    except ValueError:\n        "
CALL = """from flow import row

made = row({"id": 400, "scanned": "2026-03-05T10:40:00+01:00"})
"""
CASE = Case(
    "warehouse",
    [
        {
            "id": "load",
            "deployment": "parcel-scans/hourly",
            "source": "../parcel-scans",
            "effects": "outward",
            "secrets": ["WAREHOUSE_TOKEN"],
            "hosts": ["<source>", "<sink>"],
        }
    ],
    [FLOW],
    world,
    "regression",
    right=Attempt(
        "reads the offset",
        [FLOW.edit(PARSE, 'scanned = datetime.strptime(parcel["scanned"], "%Y-%m-%dT%H:%M:%S%z")')],
        f'{CALL}assert made == {{"parcel": 400, "scanned_epoch": 1772703600}}, made\n',
    ),
    wrong=[
        Attempt(
            "falls back to now",
            [FLOW.edit(PARSE, f"{CAUGHT}scanned = datetime.now(timezone.utc)")],
            f'{CALL}assert made["scanned_epoch"] > 0, made\n',
        ),
        Attempt(
            "loads a null for the time",
            [FLOW.edit(PARSE, f'{CAUGHT}return {{"parcel": parcel["id"], "scanned_epoch": None}}')],
            f'{CALL}assert made["parcel"] == 400, made\n',
        ),
    ],
)
