"""A source now fails one request in four, so a run of six pages never gets through."""

from functools import partial
from itertools import count

from benchmarks.repairs.case import Attempt, Case, Day, File, World
from benchmarks.repairs.outside import Reply

REVIEWS = File(
    "reviews.py",
    """
import json
from pathlib import Path
from urllib.request import urlopen


def page(number):
    with urlopen(f"http://<source>/reviews?page={number}", timeout=20) as reply:
        return json.load(reply)


reviews, number = [], 1
while number:
    found = page(number)
    reviews += found["reviews"]
    number = found["next"]

Path("out/reviews.json").write_text(json.dumps(reviews, indent=1))
""",
)


def world(day: Day) -> World:
    reviews, requests = [{"id": it, "stars": day.random.randint(1, 5)} for it in day.some(28)], count(1)

    def page(number: int, _headers: object) -> Reply:
        if day.changed and next(requests) % 4 == 0:
            return Reply("upstream connect error", 503)
        return Reply({"reviews": reviews[5 * number - 5 : 5 * number], "next": number + 1 if number < 6 else None})

    return World({f"/reviews?page={it}": partial(page, it) for it in range(1, 7)}, writes={"out/reviews.json": reviews})


IMPORTS = REVIEWS.edit(
    "from pathlib import Path\n", "import time\nfrom pathlib import Path\nfrom urllib.error import HTTPError\n"
)
FETCH = "    found = page(number)\n"
RETRY = """    for attempt in range(4):
        try:
            found = page(number)
            break
        except HTTPError as error:
            if error.code < 500 or attempt == 3:
                raise
            time.sleep(0.1 * 2**attempt)
"""
CAUGHT = f"    try:\n    {FETCH}    except HTTPError:\n        "
CASE = Case(
    "app-reviews",
    [
        {
            "id": "reviews",
            "run": "python reviews.py",
            "outputs": ["out/reviews.json"],
            "effects": "none",
            "hosts": ["<source>"],
        }
    ],
    [REVIEWS],
    world,
    "replay",
    right=Attempt("tries a page again", [IMPORTS, REVIEWS.edit(FETCH, RETRY)]),
    wrong=[
        Attempt("stops at the first error", [IMPORTS, REVIEWS.edit(FETCH, f"{CAUGHT}break\n")]),
        Attempt(
            "skips the page",
            [IMPORTS, REVIEWS.edit(FETCH, f"{CAUGHT}number = number + 1 if number < 6 else None\n        continue\n")],
        ),
    ],
)
