"""Picks the tips for an issue: those on the topic asked for, or on each topic in turn."""

import csv
import json
import os
import sys
import time
from pathlib import Path

with Path("data/tips.csv").open(encoding="utf-8") as file:
    tips = list(csv.DictReader(file))

topics = sorted({tip["topic"] for tip in tips})
topic = os.environ.get("PULSE_PARAM_TOPIC", "any")
if topic == "any":
    topic = topics[time.localtime().tm_yday % len(topics)]
picked = [tip for tip in tips if tip["topic"] == topic]

output = Path(sys.argv[1])
output.parent.mkdir(exist_ok=True)
output.write_text(json.dumps(picked, indent=2), encoding="utf-8")
print(f"Picked {len(picked)} tips on {topic}.")
if not picked:
    print(f"CONCERNS: data/tips.csv has no tip on {topic}.")
