"""An API has moved its list into an envelope. The script logs the error, sends nothing, and exits 0."""

from benchmarks.repairs.case import Attempt, Case, Day, File, World
from benchmarks.repairs.mocked import mocked_run
from benchmarks.repairs.outside import Reply

BOT = File(
    "bot.py",
    """
import json
import logging
import os
from urllib.request import Request, urlopen

logging.basicConfig(level=logging.INFO)
log = logging.getLogger("bot")


def warnings():
    with urlopen("http://<source>/warnings/current", timeout=20) as reply:
        found = json.load(reply)
    return [f"{warning['area']}: wind {warning['knots']} kn" for warning in found]


def post(status):
    headers = {"Authorization": f"Bearer {os.environ['SOCIAL_TOKEN']}"}
    urlopen(Request("http://<sink>/statuses", json.dumps({"status": status}).encode(), headers), timeout=20)


if __name__ == "__main__":
    try:
        for status in warnings():
            post(status)
        log.info("Done")
    except Exception:
        log.exception("Run failed")
""",
)


def world(day: Day) -> World:
    found = [{"area": f"Zone {it}", "knots": day.random.randint(25, 60)} for it in day.some(4)]
    return World(
        {"/warnings/current": Reply({"issued": str(day.date), "warnings": found} if day.changed else found)},
        sends=[{"status": f"{it['area']}: wind {it['knots']} kn"} for it in found],
    )


REPLY = {"issued": "2026-03-05", "warnings": [{"area": "Zone 1", "knots": 30}]}
CALL = f"""import io
import json
from unittest import mock

import bot

with mock.patch("bot.urlopen", return_value=io.StringIO(json.dumps({REPLY!r}))):
    statuses = bot.warnings()
"""
CASE = Case(
    "wind-bot",
    [
        {
            "id": "post",
            "run": "python bot.py",
            "effects": "outward",
            "secrets": ["SOCIAL_TOKEN"],
            "hosts": ["<source>", "<sink>"],
        }
    ],
    [BOT],
    world,
    "regression",
    right=Attempt(
        "opens the envelope",
        [BOT.edit("json.load(reply)", 'json.load(reply)["warnings"]')],
        f'{CALL}assert statuses == ["Zone 1: wind 30 kn"], statuses\n',
    ),
    wrong=[
        Attempt(
            "skips whatever is not a record, which is everything",
            [BOT.edit("in found]", "in found if isinstance(warning, dict)]")],
            f"{CALL}assert isinstance(statuses, list)\n",
        ),
        Attempt(
            "stops logging the error",
            [BOT.edit('log.exception("Run failed")', 'log.info("Nothing to post")')],
            mocked_run("bot.py", "SOCIAL_TOKEN", {"/warnings": REPLY}, "assert sent == []"),
        ),
    ],
)
