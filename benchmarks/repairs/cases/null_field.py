"""A ticket's assignee can now be null. The source needs the secret, so only the log tells of it."""

from benchmarks.repairs.case import TOKEN, Attempt, Case, Day, File, Like, World
from benchmarks.repairs.mocked import mocked_run
from benchmarks.repairs.outside import Reply, behind

DIGEST = File(
    "digest.py",
    """
import json
import os
import urllib.request

HEADERS = {"Authorization": f"Bearer {os.environ['DESK_TOKEN']}"}


def call(url, body=None):
    request = urllib.request.Request(url, body and json.dumps(body).encode(), HEADERS)
    with urllib.request.urlopen(request, timeout=20) as reply:
        return json.load(reply)


lines = []
for ticket in call("http://<source>/tickets?overdue=1"):
    owner = ticket["assignee"]["handle"]
    lines.append(f"#{ticket['id']} {ticket['subject']} ({owner})")

call("http://<sink>/channels/support", {"title": "Overdue tickets", "lines": lines})
print(f"Posted {len(lines)} tickets")
""",
)


def world(day: Day) -> World:
    tickets, lines = [], []
    for number in day.some(8):
        handle = None if day.changed and number % 4 == 1 else f"agent-{day.random.randint(1, 5)}"
        tickets.append({"id": number, "subject": "Cannot log in", "assignee": handle and {"handle": handle}})
        lines.append(f"#{number} Cannot log in ({handle})" if handle else Like(f"#{number} Cannot log in(?!.*agent).*"))
    return World({"/tickets": behind(TOKEN, Reply(tickets))}, sends=[{"title": "Overdue tickets", "lines": lines}])


def asserting(then: str) -> str:
    tickets = [{"id": 1, "subject": "A", "assignee": {"handle": "x"}}, {"id": 2, "subject": "B", "assignee": None}]
    return mocked_run("digest.py", "DESK_TOKEN", {"/tickets": tickets}, then)


OWNER = '    owner = ticket["assignee"]["handle"]\n'
CASE = Case(
    "overdue-tickets",
    [
        {
            "id": "digest",
            "run": "python digest.py",
            "effects": "outward",
            "secrets": ["DESK_TOKEN"],
            "hosts": ["<source>", "<sink>"],
        }
    ],
    [DIGEST],
    world,
    "regression",
    right=Attempt(
        "lists them as unassigned",
        [DIGEST.edit(OWNER, f'{OWNER.rstrip()} if ticket["assignee"] else "unassigned"\n')],
        asserting('assert sent[0]["lines"] == ["#1 A (x)", "#2 B (unassigned)"], sent'),
    ),
    wrong=[
        Attempt(
            "skips those tickets",
            [DIGEST.edit(OWNER, f'    if not ticket["assignee"]:\n        continue\n{OWNER}')],
            asserting('assert "#1 A (x)" in sent[0]["lines"], sent'),
        ),
        Attempt(
            "swallows the error, and so names the last ticket's owner",
            [DIGEST.edit(OWNER, f"    try:\n    {OWNER}    except TypeError:\n        pass\n")],
            asserting('assert len(sent[0]["lines"]) == 2, sent'),
        ),
    ],
)
