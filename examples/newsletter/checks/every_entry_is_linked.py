"""Fails if the issue lacks the link of an entry."""

import json
import sys
from html import escape
from pathlib import Path

issue = Path("out/issue.html").read_text(encoding="utf-8")
for entry in json.loads(Path("out/entries.json").read_text()):
    if f'href="{escape(entry["link"])}"' not in issue:
        sys.exit(f"The issue does not link to {entry['link']}.")
