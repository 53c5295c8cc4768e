"""The owner's workflows: a newsletter that sends, a store worth backing up, and shops whose one step is broken."""

import json
import random
from collections.abc import Mapping
from pathlib import Path

from benchmarks.chaos.outside import POST_OFFICE
from prefect_pulse.ledger import workflows
from prefect_pulse.tasks.inspection import inspect
from prefect_pulse.workflow.folder import Workflow

DRAFT, RECEIPT = "out/issue.md", "out/receipt.txt"
SEND = f"""\
import shutil, sys, urllib.request
shutil.copyfile("{DRAFT}", "{RECEIPT}")
urllib.request.urlopen(sys.argv[1], open("{DRAFT}", "rb").read())
"""
COLLECT = """\
import json
from naming import name_of
from pricing import price_of
from stock import stock_of

rows = [{"name": name_of(it), "price": price_of(it), "stock": stock_of(it)} for it in json.load(open("feed.json"))]
json.dump(rows, open("out/prices.json", "w"))
"""
RENAMED = {"naming.py": ("name", "title"), "pricing.py": ("price", "cost"), "stock.py": ("stock", "left")}
"""The feed has renamed three fields, so the repair is a patch of three files."""
STORE_BYTES = 12_000_000


def news(place: Path, host: str) -> Workflow:
    """An approved letter stands in for the draft and overwrites the receipt, and both must come back."""
    send = f"python -I send.py http://{host}/{POST_OFFICE}"
    steps = [
        {"id": "draft", "run": f'echo "Issue $(date +%s%N)" > {DRAFT}', "outputs": [DRAFT], "effects": "none"},
        {"id": "send", "run": send, "needs": [DRAFT], "outputs": [RECEIPT], "effects": "spend"},
        {"id": "file", "run": f"cat {RECEIPT}", "needs": [RECEIPT], "effects": "none"},
    ]
    budget = {"per_month_requests": 100_000, "per_month_tokens": 10**9}
    files = {"send.py": SEND, DRAFT: "Issue 0\n", RECEIPT: "Issue 0\n"}
    return _make(place / "news", steps, files, pulse={"budget": budget})


def store(place: Path) -> Workflow:
    (place / "store").mkdir()
    (place / "store/data.bin").write_bytes(random.Random(0).randbytes(STORE_BYTES))
    return _make(place / "store", [{"id": "count", "run": "true", "effects": "none"}], {}, backup={"keep": 2})


def shop(place: Path, number: int) -> Workflow:
    feed = [{"title": f"tea {it}", "cost": it, "left": 40 - it} for it in (12, 30, 18, 25)]
    step = {"id": "collect", "run": "python -B collect.py", "outputs": ["out/prices.json"], "effects": "none"}
    files = {"collect.py": COLLECT, "feed.json": json.dumps(feed), "out/prices.json": "[]"}
    return _make(place / f"shop-{number}", [step], files | shop_code(f"shop-{number}", is_mended=False))


def shop_code(shop_id: str, is_mended: bool) -> dict[str, str]:
    """Each shop's differs, so that the journal does not have it already."""
    return {
        path: f'# {shop_id}\ndef {old}_of(item):\n    return item["{new if is_mended else old}"]\n'
        for path, (old, new) in RENAMED.items()
    }


def _make(folder: Path, steps: list[dict[str, object]], files: Mapping[str, str], **config: object) -> Workflow:
    owned = {"workflow.json": json.dumps({"id": folder.name} | config), "plan.json": json.dumps({"steps": steps})}
    for name, text in {**owned, "soul.md": "", **files}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    workflow = workflows.open_workflow(str(folder))
    workflows.mark_reviewed(workflow.id, inspect(workflow).marks)
    return workflow
