"""Lays the tips out as an issue."""

import json
import sys
from pathlib import Path

tips = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
sections = [f"## {tip['title']}\n\n{tip['tip']} [Read more]({tip['link']})" for tip in tips]
issue = "\n\n".join([f"# Today in Python: {tips[0]['topic']}", *sections]) + "\n"
Path(sys.argv[2]).write_text(issue, encoding="utf-8")
print(f"METRIC: words={len(issue.split())}")
