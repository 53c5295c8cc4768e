"""Picks the newest entries of the feeds that no issue has carried yet."""

import json
import os
from pathlib import Path
from urllib.request import urlopen
from xml.etree import ElementTree

ATOM = {"": "http://www.w3.org/2005/Atom"}


def entries_of(feed):
    with urlopen(feed, timeout=30) if "://" in feed else Path(feed).open("rb") as file:
        for entry in ElementTree.parse(file).iterfind("entry", ATOM):
            links = (it.get("href") for it in entry.iterfind("link", ATOM) if it.get("rel", "alternate") == "alternate")
            texts = {name: entry.findtext(name, "", ATOM) for name in ("title", "summary", "updated")}
            yield texts | {"link": next(links)}


feeds = [line for line in Path("feeds.txt").read_text().splitlines() if line and not line.startswith("#")]
sent = Path("sent.txt").read_text().split() if Path("sent.txt").exists() else []
fresh = {entry["link"]: entry for feed in feeds for entry in entries_of(feed) if entry["link"] not in sent}
newest = sorted(fresh.values(), key=lambda entry: entry["updated"], reverse=True)

Path("out").mkdir(exist_ok=True)
Path("out/entries.json").write_text(json.dumps(newest[: int(os.environ["PULSE_PARAM_MOST"])], indent=2))
print(f"New entries: {len(newest)}.")
