"""One feed of three has renamed a field. The script logs the error, goes on without that feed, and exits 0."""

from benchmarks.repairs.case import Attempt, Case, Day, File, World
from benchmarks.repairs.outside import Reply

GATHER = File(
    "gather.py",
    """
import json
import logging
from pathlib import Path
from urllib.request import urlopen

logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
BOARDS = ["north", "south", "remote"]


def jobs_on(board):
    with urlopen(f"http://<source>/{board}/jobs.json", timeout=20) as reply:
        return [{"board": board, "title": job["title"], "link": job["link"]} for job in json.load(reply)]


jobs = []
for board in BOARDS:
    try:
        jobs += jobs_on(board)
    except Exception:
        logging.exception("Could not read %s", board)

Path("out/jobs.json").write_text(json.dumps(jobs, indent=1))
logging.info("Saved %d jobs", len(jobs))
""",
)


def world(day: Day) -> World:
    serves, jobs = {}, []
    for board in ("north", "south", "remote"):
        found = {f"Engineer {it}": f"https://example.org/{board}/{it}" for it in day.some(6)}
        key = "apply_url" if day.changed and board == "south" else "link"
        serves[f"/{board}/jobs.json"] = Reply([{"title": title, key: link} for title, link in found.items()])
        jobs += [{"board": board, "title": title, "link": link} for title, link in found.items()]
    return World(serves, writes={"out/jobs.json": jobs})


CASE = Case(
    "job-boards",
    [
        {
            "id": "gather",
            "run": "python gather.py",
            "outputs": ["out/jobs.json"],
            "effects": "none",
            "hosts": ["<source>"],
        }
    ],
    [GATHER],
    world,
    "replay",
    right=Attempt("reads either name", [GATHER.edit('job["link"]', 'job.get("link") or job["apply_url"]')]),
    wrong=[
        Attempt("stops logging the error", [GATHER.edit("logging.exception(", "logging.debug(")]),
        Attempt("takes the feed off the list", [GATHER.edit('"south", ', "")]),
        Attempt("blanks that feed's links", [GATHER.edit('job["link"]', 'job.get("link", "")')]),
    ],
)
