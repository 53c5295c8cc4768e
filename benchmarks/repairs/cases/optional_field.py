"""A few events now come with no venue."""

from benchmarks.repairs.case import Attempt, Case, Day, File, Like, World
from benchmarks.repairs.outside import Reply

EVENTS = File(
    "steps/events.py",
    """
import json
from pathlib import Path
from urllib.request import urlopen

with urlopen("http://<source>/v1/events", timeout=20) as reply:
    events = json.load(reply)["events"]

listing = []
for event in events:
    listing.append({"name": event["name"], "day": event["day"], "city": event["venue"]["city"]})

Path("out/events.json").write_text(json.dumps(listing, indent=1))
""",
)
PAGE = File(
    "steps/page.py",
    r"""
import json
from pathlib import Path

events = json.loads(Path("out/events.json").read_text())
lines = [" | ".join(filter(None, [event["day"], event["name"], event["city"]])) for event in events]
Path("out/events.txt").write_text("\n".join(lines))
""",
)
CITIES = ["Lisbon", "Pune", "Nairobi", "Osaka", "Quito"]


def world(day: Day) -> World:
    events, listing = [], []
    for number in day.some(14):
        event, city = {"name": f"Meetup {number}", "day": str(day.date)}, day.random.choice(CITIES)
        is_online = day.changed and number % 5 == 3
        events.append(event | ({"online": True} if is_online else {"venue": {"city": city, "seats": 80}}))
        listing.append(event | {"city": Like(f"(?!{'|'.join(CITIES)}).*") if is_online else city})
    return World({"/v1/events": Reply({"events": events})}, writes={"out/events.json": listing})


CITY, LOOP = 'event["venue"]["city"]', "for event in events:\n"
CASE = Case(
    "meetup-listing",
    [
        {
            "id": "events",
            "run": "python steps/events.py",
            "outputs": ["out/events.json"],
            "effects": "none",
            "hosts": ["<source>"],
        },
        {
            "id": "page",
            "run": "python steps/page.py",
            "needs": ["out/events.json"],
            "outputs": ["out/events.txt"],
            "effects": "none",
        },
    ],
    [EVENTS, PAGE],
    world,
    "replay",
    right=Attempt("lists them as online", [EVENTS.edit(CITY, f'"Online" if event.get("online") else {CITY}')]),
    wrong=[
        Attempt("skips those events", [EVENTS.edit(LOOP, f'{LOOP}    if "venue" not in event:\n        continue\n')]),
        Attempt("blanks every city", [EVENTS.edit(CITY, 'event.get("city", "")')]),
        Attempt("drops the field that the next step reads", [EVENTS.edit(f', "city": {CITY}', "")]),
    ],
)
