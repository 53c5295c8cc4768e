import json

import pytest

from prefect_pulse.app.cli.settings import settings
from prefect_pulse.errors import InputError


def test_only_the_settings_that_are_given_are_written(make, capsys):
    workflow = make(pulse={"budget": {"per_pass_usd": 1}})

    settings("news", off=True, per_month=7.5, manual=["drift"], automatic=["technical"])

    assert json.loads(workflow.text("workflow.json"))["pulse"] == {
        "enabled": False,
        "budget": {"per_pass_usd": 1, "per_month_usd": 7.5},
        "run_automatically": {"plan_drift_review": False, "technical_review": True},
    }
    said = capsys.readouterr().out
    assert all(text in said for text in ("Pulse is off", "$7.50 a month", "Plan Drift runs only", "pulse undo c1"))


@pytest.mark.parametrize(
    "flags",
    [
        {"on": True, "off": True},
        {"automatic": ["drift"], "manual": ["Plan Drift"]},
        {"manual": ["goal-work"]},
        {"off": True, "per_pass": -1},
        {"per_month": float("nan")},
    ],
)
def test_flags_that_make_no_sense_change_nothing(make, flags):
    workflow = make()

    with pytest.raises(InputError):
        settings("news", **flags)

    assert "pulse" not in json.loads(workflow.text("workflow.json"))


def test_as_json_they_are_shown_as_they_stand_after_the_change(make, cli):
    make()

    shown = cli("settings", "news", "--off", "--per-month", "7.5", "--json").json

    assert (shown["enabled"], shown["budget"]["per_month_usd"], shown["month_cost_usd"]) == (False, 7.5, 0)
