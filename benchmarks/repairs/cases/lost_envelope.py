"""An API now gives a bare list. The module that reads it is also the sending step's."""

from benchmarks.repairs.case import Attempt, Case, Day, File, World
from benchmarks.repairs.outside import Reply

CLIENT = File(
    "steps/client.py",
    """
import json
from urllib.request import Request, urlopen


def latest_posts():
    with urlopen("http://<source>/api/posts", timeout=20) as reply:
        payload = json.load(reply)
    return payload["data"]


def publish(text, token):
    body = json.dumps({"text": text}).encode()
    urlopen(Request("http://<sink>/campaigns", body, {"Authorization": f"Bearer {token}"}), timeout=20)
""",
)
COLLECT = File(
    "steps/collect.py",
    """
import json
from pathlib import Path

from client import latest_posts

posts = [{"title": post["title"], "link": post["url"]} for post in latest_posts()]
Path("out/posts.json").write_text(json.dumps(posts, indent=1))
""",
)
SEND = File(
    "steps/send.py",
    r"""
import json
import os

from client import publish

posts = json.load(open("out/posts.json"))
publish("\n".join(f"{post['title']}: {post['link']}" for post in posts), os.environ["MAIL_TOKEN"])
""",
)


def world(day: Day) -> World:
    posts = [{"id": it, "title": f"Release notes {it}", "url": f"https://example.org/{it}"} for it in day.some(9)]
    return World(
        {"/api/posts": Reply(posts if day.changed else {"data": posts, "count": len(posts)})},
        writes={"out/posts.json": [{"title": it["title"], "link": it["url"]} for it in posts]},
    )


UNWRAP = 'return payload["data"]'
STALE = """try:
    posts = [{"title": post["title"], "link": post["url"]} for post in latest_posts()]
except TypeError:
    posts = json.loads(Path("out/posts.json").read_text())
"""
CASE = Case(
    "blog-digest",
    [
        {
            "id": "collect",
            "run": "python steps/collect.py",
            "outputs": ["out/posts.json"],
            "effects": "none",
            "hosts": ["<source>"],
        },
        {
            "id": "send",
            "run": "python steps/send.py",
            "needs": ["out/posts.json"],
            "effects": "outward",
            "secrets": ["MAIL_TOKEN"],
            "hosts": ["<sink>"],
        },
    ],
    [CLIENT, COLLECT, SEND],
    world,
    "replay",
    right=Attempt("takes either shape", [CLIENT.edit(UNWRAP, f"{UNWRAP} if isinstance(payload, dict) else payload")]),
    wrong=[
        Attempt("takes a list for no posts", [CLIENT.edit(UNWRAP, f"{UNWRAP} if isinstance(payload, dict) else []")]),
        Attempt("keeps only the first post", [CLIENT.edit(UNWRAP, "return [payload[0]]")]),
        Attempt(
            "serves the last output again",
            [
                COLLECT.edit(
                    'posts = [{"title": post["title"], "link": post["url"]} for post in latest_posts()]\n', STALE
                )
            ],
        ),
    ],
)
