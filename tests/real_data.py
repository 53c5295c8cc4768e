"""Real exports and series, which are kept outside the repository. Tests that need them skip when they are absent."""

import os
from pathlib import Path

import pytest

DATA = Path(os.environ.get("PULSE_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))

needs_real_data = pytest.mark.skipif(not DATA.is_dir(), reason="no real data: set PULSE_TEST_DATA")
