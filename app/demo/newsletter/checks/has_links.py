"""Fails unless every tip in the issue has a link."""

import sys
from pathlib import Path

tips = Path(sys.argv[1]).read_text(encoding="utf-8").split("\n## ")[1:]
for tip in tips:
    if "](https://" not in tip:
        sys.exit(f"No link in: {tip.splitlines()[0]}")
