import sys
from datetime import date, timedelta

import pytest


@pytest.fixture
def export(tmp_path):
    """From 1 June, visits rise by half, errors fall by half, and followers grow as they did."""
    rows = [
        f"{date(2026, 6, 1) + timedelta(day)},{200 if day < 0 else 300},{80 if day < 0 else 40},{9000 + 50 * day}"
        for day in range(-60, 14)
    ]
    path = tmp_path / "export.csv"
    path.write_text("\n".join(["Date,Visits,Errors,Followers", *rows]))
    return path


@pytest.mark.parametrize(
    ("flags", "verdict", "estimate"),
    [
        (["--column", "Visits"], "worked", 0.5),
        (["--column", "Errors"], "worse", -0.5),
        (["--column", "Errors", "--direction", "decrease"], "worked", -0.5),
        (["--column", "Followers", "--kind", "level"], "no_effect", 0),
        (["--column", "Visits", "--days", "15"], "too_early", None),
    ],
)
def test_a_pipe_gets_the_verdict_as_json(cli, export, flags, verdict, estimate):
    reply = cli("effect", export, "--since", "1 June 2026", *flags)
    assert (reply.code, reply.json["verdict"]) == (0, verdict)
    assert reply.json["estimate"] == pytest.approx(estimate, abs=1e-6)
    assert set(reply.json) == {"verdict", "estimate", "low", "high", "reason"}


def test_a_terminal_gets_words_unless_it_asks_for_json(cli, export, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    command = ["effect", export, "--since", "2026-06-01", "--column", "Visits"]
    said = " ".join(cli(*command).out.split())
    assert "Visits since 2026-06-01: worked" in said
    assert "+50% against the 200 expected" in said
    assert "evidence, not proof of cause" in said
    assert cli(*command, "--json").json["verdict"] == "worked"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--since", "01/06/2026", "--column", "Visits"], "could mean"),
        (["--since", "2026-06-01", "--column", "Visits", "--days", "0"], "from 1 to 366"),
        (["--since", "2026-06-01"], "Followers"),
    ],
)
def test_wrong_input_exits_2_with_the_remedy(cli, export, flags, message):
    reply = cli("effect", export, *flags)
    assert reply.code == 2
    assert message in reply.err
