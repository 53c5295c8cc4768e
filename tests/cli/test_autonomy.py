import json

import pytest


@pytest.mark.parametrize(
    ("stop", "automatic"),
    [("ask", set()), ("run", {"run"}), ("edit", {"run", "change"}), ("full", {"run", "change", "outward"})],
)
def test_each_stop_sets_its_levels_and_leaves_the_other_settings(cli, make, stop, automatic):
    workflow = make(pulse={"budget": {"per_pass_usd": 1}, "autonomy": {"outward": "auto"}})

    assert cli("autonomy", "news", stop, "--json").json["stop"] == stop
    saved = json.loads(workflow.text("workflow.json"))["pulse"]
    assert {level for level, setting in saved["autonomy"].items() if setting == "auto"} == automatic
    assert saved["budget"] == {"per_pass_usd": 1}


def test_looking_changes_nothing_and_a_move_can_be_undone(cli, make):
    workflow = make()
    before = workflow.text("workflow.json")

    assert cli("autonomy", "news").out.startswith("Run steps.")
    assert "pulse undo c1" in cli("autonomy", "news", "full").out
    cli("undo", "c1")
    assert workflow.text("workflow.json") == before


def test_a_level_set_by_hand_beyond_the_stop_is_not_hidden(cli, make):
    make(pulse={"autonomy": {"outward": "auto"}})

    assert 'workflow.json sets "outward" to "auto"' in cli("autonomy", "news").out
