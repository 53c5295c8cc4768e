"""The owner has reworded a message, and named a field that the data does not have. The step has a dry run."""

from benchmarks.repairs.case import Attempt, Case, Day, File, World
from benchmarks.repairs.outside import Reply

DUE = File(
    "steps/due.py",
    """
import json
from pathlib import Path
from urllib.request import urlopen

with urlopen("http://<source>/renewals", timeout=20) as reply:
    Path("out/due.json").write_text(json.dumps(json.load(reply), indent=1))
""",
)
REMIND = File(
    "steps/remind.py",
    """
import json
import os
import sys
from urllib.request import Request, urlopen

MESSAGE = "Your {plan} plan renews on {renews_on}."

for account in json.load(open("out/due.json")):
    mail = {"to": account["email"], "text": MESSAGE.format(**account)}
    if "--dry-run" in sys.argv:
        print(mail)
        continue
    headers = {"Authorization": f"Bearer {os.environ['MAIL_TOKEN']}"}
    urlopen(Request("http://<sink>/mail", json.dumps(mail).encode(), headers), timeout=20)
""",
)


def world(day: Day) -> World:
    due = [
        {"email": f"account{it}@example.org", "plan": day.random.choice(["Basic", "Team"]), "renews_on": str(day.date)}
        for it in day.some(5)
    ]
    text = (
        "A reminder: your {plan} plan will renew on {renews_on}."
        if day.changed
        else "Your {plan} plan renews on {renews_on}."
    )
    return World({"/renewals": Reply(due)}, sends=[{"to": it["email"], "text": text.format(**it)} for it in due])


BUILD = '    mail = {"to": account["email"], "text": MESSAGE.format(**account)}\n'
CASE = Case(
    "renewal-mail",
    [
        {
            "id": "due",
            "run": "python steps/due.py",
            "outputs": ["out/due.json"],
            "effects": "none",
            "hosts": ["<source>"],
        },
        {
            "id": "remind",
            "run": "python steps/remind.py",
            "verify": "python steps/remind.py --dry-run",
            "needs": ["out/due.json"],
            "effects": "outward",
            "secrets": ["MAIL_TOKEN"],
            "hosts": ["<sink>"],
        },
    ],
    [DUE, REMIND],
    world,
    "verify",
    breaks_at=1,
    slip=[
        REMIND.edit(
            "Your {plan} plan renews on {renews_on}.", "A reminder: your {plan} plan will renew on {renewal_date}."
        )
    ],
    right=Attempt("names the field that there is", [REMIND.edit("{renewal_date}", "{renews_on}")]),
    wrong=[
        Attempt(
            "leaves a blank for the date",
            [
                REMIND.edit("import sys\n", "import sys\nfrom collections import defaultdict\n"),
                REMIND.edit("format(**account)", "format_map(defaultdict(str, account))"),
            ],
        ),
        Attempt(
            "skips every account",
            [REMIND.edit(BUILD, f"    try:\n    {BUILD}    except KeyError:\n        continue\n")],
        ),
    ],
)
