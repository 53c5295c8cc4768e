import json
from pathlib import Path

items = json.loads(Path("feed.json").read_text())
Path("prices.json").write_text(json.dumps([{"price": item["price"]} for item in items]))
