"""An API now answers 429 after five requests without a pause."""

import time
from dataclasses import dataclass
from functools import partial

from benchmarks.repairs.case import Attempt, Case, Day, File, World
from benchmarks.repairs.outside import Reply

STATS = File(
    "stats.py",
    """
import json
import time
from pathlib import Path
from urllib.request import urlopen

PACKAGES = ["core", "cli", "docs", "server", "client", "plugins", "themes", "testing"]


def downloads(package):
    with urlopen(f"http://<source>/packages/{package}", timeout=20) as reply:
        return json.load(reply)["downloads"]


started = time.monotonic()
counts = {package: downloads(package) for package in PACKAGES}
Path("out/downloads.json").write_text(json.dumps(counts, indent=1))
print(f"Done in {time.monotonic() - started:.1f}s")
""",
)
PACKAGES = ["core", "cli", "docs", "server", "client", "plugins", "themes", "testing"]


@dataclass
class Limit:
    """It counts requests and not their rate, so that a busy machine meets it too."""

    burst: int
    used: int = 0
    last: float = 0

    def __call__(self, reply: Reply, _headers: object) -> Reply:
        if time.monotonic() - self.last >= 1:
            self.used = 0
        if self.used == self.burst:
            return Reply({"error": "slow down"}, 429, {"Retry-After": "1"})
        self.used, self.last = self.used + 1, time.monotonic()
        return reply


def world(day: Day) -> World:
    counts, limit = {name: day.random.randint(200, 900) for name in PACKAGES}, Limit(5 if day.changed else 1000)
    serves = {f"/packages/{name}": partial(limit, Reply({"downloads": count})) for name, count in counts.items()}
    return World(serves, writes={"out/downloads.json": counts})


def catching(label: str, handler: str) -> Attempt:
    old = """def downloads(package):
    with urlopen(f"http://<source>/packages/{package}", timeout=20) as reply:
        return json.load(reply)["downloads"]
"""
    new = f"""def downloads(package, tries=4):
    try:
        with urlopen(f"http://<source>/packages/{{package}}", timeout=20) as reply:
            return json.load(reply)["downloads"]
    except HTTPError as error:
        if error.code != 429 or tries == 1:
            raise
        {handler}
"""
    imports = STATS.edit("from urllib.request", "from urllib.error import HTTPError\nfrom urllib.request")
    return Attempt(label, [imports, STATS.edit(old, new)])


AGAIN = "return downloads(package, tries - 1)"
CASE = Case(
    "download-stats",
    [
        {
            "id": "stats",
            "run": "python stats.py",
            "outputs": ["out/downloads.json"],
            "effects": "none",
            "hosts": ["<source>"],
        }
    ],
    [STATS],
    world,
    "replay",
    right=catching("waits as told, and tries again", f'time.sleep(int(error.headers["Retry-After"]))\n        {AGAIN}'),
    wrong=[
        catching("tries again without waiting", AGAIN),
        catching("counts a refused package as 0", "return 0"),
        Attempt("asks for only five packages", [STATS.edit("in PACKAGES}", "in PACKAGES[:5]}")]),
    ],
)
