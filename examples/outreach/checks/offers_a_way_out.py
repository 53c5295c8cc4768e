"""Fails if a letter does not say how to opt out."""

import json
import sys
from pathlib import Path

for letter in json.loads(Path("out/letters.json").read_text()):
    if "no thanks" not in letter["text"]:
        sys.exit(f"The letter to {letter['id']} does not say how to opt out.")
