"""Kills, full disks, and a model and a notifier that misbehave, aimed into the work of a real `pulse serve`.

uv run python -m benchmarks.chaos --faults 100 --seed 1
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

# In namespaces of its own, no other process can be seen or killed, no other disk filled, and nothing outlives it.
SET_APART = ["unshare", "--map-root-user", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
_REAPING_ORPHANS = ["sh", "-c", '"$@"; exit $?', "sh"]


def why_unavailable() -> str | None:
    if not shutil.which(SET_APART[0]):
        return "It needs Linux, with unshare from util-linux."
    return subprocess.run([*SET_APART, "true"], capture_output=True, text=True).stderr.strip() or None


def main() -> int | str:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    if problem := why_unavailable():
        return problem
    folder = Path(tempfile.mkdtemp(prefix="pulse-chaos-"))
    inside = [sys.executable, "-m", "benchmarks.chaos.ordeal", str(given.faults), str(given.seed)]
    clean = {"PATH": os.environ["PATH"], "HOME": str(folder), "TMPDIR": str(folder)}  # Prefect reads it on import.
    ended = subprocess.run([*SET_APART, *_REAPING_ORPHANS, *inside], env=clean)
    if ended.returncode:
        return f"The log of pulse serve and a copy of the ledger are in {folder}."
    shutil.rmtree(folder)
    return 0


if __name__ == "__main__":
    sys.exit(main())
