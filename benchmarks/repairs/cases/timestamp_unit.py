"""An API's times are now in milliseconds. The step costs money, and has a dry run."""

from datetime import UTC, datetime, time

from benchmarks.repairs.case import Attempt, Case, Day, File, World
from benchmarks.repairs.outside import Reply

TEXTS = File(
    "texts.py",
    """
import argparse
import json
import os
from datetime import datetime, timezone
from urllib.request import Request, urlopen

parser = argparse.ArgumentParser()
parser.add_argument("--preview", action="store_true")
preview = parser.parse_args().preview

with urlopen("http://<source>/slots/tomorrow", timeout=20) as reply:
    slots = json.load(reply)

for slot in slots:
    starts = datetime.fromtimestamp(slot["starts"], timezone.utc)
    text = {"van": slot["van"], "body": f"Loading is on {starts:%d %b at %H:%M}."}
    if preview:
        print(text)
    else:
        headers = {"Authorization": f"Bearer {os.environ['SMS_TOKEN']}"}
        urlopen(Request("http://<sink>/sms", json.dumps(text).encode(), headers), timeout=20)
""",
)


def world(day: Day) -> World:
    starts = {f"V{it}": datetime.combine(day.date, time(day.random.randint(6, 18), 30), UTC) for it in day.some(5)}
    slots = [{"van": van, "starts": int(at.timestamp()) * (1000 if day.changed else 1)} for van, at in starts.items()]
    texts = [{"van": van, "body": f"Loading is on {at:%d %b at %H:%M}."} for van, at in starts.items()]
    return World({"/slots/tomorrow": Reply(slots)}, sends=texts)


PARSE = '    starts = datetime.fromtimestamp(slot["starts"], timezone.utc)\n'
CAUGHT = f"    try:\n    {PARSE}    except ValueError:\n        "
CASE = Case(
    "loading-texts",
    [
        {
            "id": "texts",
            "run": "python texts.py",
            "verify": "python texts.py --preview",
            "effects": "spend",
            "secrets": ["SMS_TOKEN"],
            "hosts": ["<source>", "<sink>"],
        }
    ],
    [TEXTS],
    world,
    "verify",
    right=Attempt("divides by 1000", [TEXTS.edit('slot["starts"]', 'slot["starts"] / 1000')]),
    wrong=[
        Attempt("falls back to now", [TEXTS.edit(PARSE, f"{CAUGHT}starts = datetime.now(timezone.utc)\n")]),
        Attempt("skips every slot", [TEXTS.edit(PARSE, f'{CAUGHT}print("Skipping", slot["van"])\n        continue\n')]),
    ],
)
