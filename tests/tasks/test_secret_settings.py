"""Finding the values in a private file of NAME=value lines."""

import pytest

from prefect_pulse.tasks import secrets
from prefect_pulse.tasks.secrets import Secrets


@pytest.mark.parametrize(
    "line",
    ["A=open sesame", "export A = 'open sesame'\t\t", 'A="open sesame"  # The door', "A=open sesame #\t\n\n \nB=1"],
)
def test_a_value_is_hidden_without_its_quotes_blanks_or_comment(make, line):
    news = make(files={".env": f"{line}\nLAST=1"})

    assert Secrets(news).redact("Say open sesame.") == "Say [hidden]."


@pytest.mark.parametrize("blanks", ["\t", " ", " \t"])
def test_a_long_run_of_blanks_is_read_once(blanks):
    """Read again from each blank, these would take hours."""
    run = blanks * 500_000

    assert set(secrets._SETTING.findall(f"A=a{run}b{run}\nB={run}")) - {""} == {f"a{run}b"}
