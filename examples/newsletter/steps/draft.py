"""Lays the entries out as an issue."""

import json
from html import escape
from pathlib import Path

entries = json.loads(Path("out/entries.json").read_text())
items = [
    f'<p><a href="{escape(it["link"])}">{escape(it["title"])}</a><br>{escape(it["summary"])}</p>' for it in entries
]
page = ['<!doctype html><meta charset="utf-8"><title>Worth reading</title>', "<h1>Worth reading</h1>", *items]
Path("out/issue.html").write_text("\n".join(page) + "\n", encoding="utf-8")
print(f"METRIC: links={len(entries)}")
