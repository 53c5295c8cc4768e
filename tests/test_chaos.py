import subprocess
import sys
from itertools import islice
from pathlib import Path

import pytest

from benchmarks.chaos.__main__ import why_unavailable
from benchmarks.chaos.faults import FAULTS
from benchmarks.chaos.ordeal import ACTIVITIES, plan
from prefect_pulse.tasks.sandbox import isolation

pytestmark = pytest.mark.slow


def test_a_series_is_set_by_its_seed_and_reaches_every_fault_and_activity():
    series = list(islice(plan(1), 50))

    assert series == list(islice(plan(1), 50)) != list(islice(plan(2), 50))
    assert ({it for it, _ in series}, {it for _, it in series}) == (set(ACTIVITIES), set(FAULTS))


def test_nothing_is_lost_repeated_half_written_or_left_running_through_eight_faults():
    if reason := why_unavailable() or isolation.why_unavailable():
        pytest.skip(reason)
    command = [sys.executable, "-m", "benchmarks.chaos", "--faults", "8", "--seed", "8"]

    ended = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)

    assert ended.returncode == 0, ended.stderr
    [total] = (line for line in ended.stdout.splitlines() if line.startswith("| all |"))
    assert total.split("|")[-2].strip().startswith("8/")
