"""Writes a letter to each of the next prospects that has had none and has not opted out."""

import csv
import json
import os
from pathlib import Path
from string import Template

segment, batch = os.environ["PULSE_PARAM_SEGMENT"], int(os.environ["PULSE_PARAM_BATCH"])
barred = Path("data/contacted.txt").read_text().split() + Path("data/opted-out.txt").read_text().split()
with Path("data/prospects.csv").open(encoding="utf-8") as file:
    waiting = [row for row in csv.DictReader(file) if row["id"] not in barred and segment in ("any", row["segment"])]

template = Template(Path("letter.txt").read_text(encoding="utf-8"))
letters = [{"id": row["id"], "segment": row["segment"], "text": template.substitute(row)} for row in waiting[:batch]]
Path("out").mkdir(exist_ok=True)
Path("out/letters.json").write_text(json.dumps(letters, indent=2))
print(f"Letters written: {len(letters)}.")
if len(waiting) <= batch:
    print(f"CONCERNS: No prospect is left in the segment {segment}.")
