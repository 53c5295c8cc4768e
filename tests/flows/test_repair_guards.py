"""What stands between a model's patch and the owner's data, off the usual path of one fault and one repair."""

import json

import pytest

from prefect_pulse.ledger import marks, repairs
from prefect_pulse.policy.shapes import compare, shape_of
from prefect_pulse.policy.shortcuts import shortcuts
from tests.flows.broken import COLLECT, OLD, PRICING, RIGHT, TEST, mend, patch
from tests.scripted_model import call, finish

pytestmark = pytest.mark.slow

FULL = {"autonomy": {"outward": "auto", "change": "auto"}}
SECOND = {"old": 'item["cost"]', "new": 'item["cost"] if "cost" in item else item["amount"]', "issue": "i2"}
OTHER = {"id": "other", "run": "true", "effects": "none"}


def technical(pulse):
    return pulse("now", "news", "--module", "technical", "--json").json


def in_force():
    return [repair.ref for repair in repairs.in_force("news").values()]


def unsaid(model, reasons):
    """Each reply that lacks the reason expected of it."""
    replies = model.tool_replies[: len(reasons)]
    return {reason: reply for reason, reply in zip(reasons, replies, strict=True) if reason not in reply}


def test_a_patch_that_the_owner_could_not_read_or_that_misses_its_file_is_never_tried(broken, pulse, model):
    broken(files={"table.py": "#" * 1_000_001})
    wrong = {
        "at most 30,000 characters": patch(f"{RIGHT}  # {'so ' * 10_000}"),
        "a control character": patch(f"{RIGHT}  # \x1b[2K"),
        "which the owner could not see": patch(f"# A note.\r    return {RIGHT}", f"return {OLD}"),
        "something like a credential": patch(f"{RIGHT}  # {model.key}"),
        "too large to patch": patch("x = 1", "#", "table.py"),
        "pricing.py exists": patch(PRICING.replace(OLD, RIGHT), ""),
    }
    model.will(list(wrong.values()), "I give up.")

    technical(pulse)

    assert (unsaid(model, wrong), repairs.last_with("news")) == ({}, None)


def test_a_patch_with_windows_line_endings_is_tried(broken, pulse, model):
    broken(files={"pricing.py": PRICING.replace("\n", "\r\n")})
    model.will(mend(f"{RIGHT}\r\n", f"{OLD}\r\n"))

    technical(pulse)

    assert in_force() == ["f1"]


def test_a_command_whose_failure_is_no_longer_checked_is_a_check_that_is_gone():
    before = {"sync.py": "import subprocess\nsubprocess.run(['sync'], check=True)\n"}

    found = shortcuts(before, {"sync.py": before["sync.py"].replace("True", "False")})

    assert [loss.partition(" (")[0] for loss in found.losses] == ["a check is gone"]


@pytest.mark.parametrize(
    ("now", "earlier", "doubt"),
    [
        ([None] * 10, [], "price in a.json is always empty"),
        ([5, 6] + [None] * 8, [range(1, 11)], "price in a.json is filled in only 20% of the records"),
    ],
)
def test_a_field_that_is_nearly_empty_or_was_never_seen_filled_is_a_doubt(now, earlier, doubt):
    def shape(prices):
        return shape_of("a.json", json.dumps([{"price": it} for it in prices]))

    found = compare("a.json", shape(now), [shape(it) for it in earlier], skips=False)

    assert (found.losses, found.doubts) == ([], [doubt])


def test_with_no_good_run_on_record_a_patch_is_held_to_the_output_in_the_folder(broken, pulse, model):
    broken()
    marks.advance("news", "shapes/collect", "[]")
    model.will([patch('item["cost"] * 100'), patch(), finish()], [finish()])

    technical(pulse)

    assert ("is typically 2,150, and was 21.5" in repairs.get("f1").seen, in_force()) == (True, ["f2"])


def test_a_patch_after_which_the_step_finds_nothing_asks(broken, pulse, model, feed):
    broken(feed.step("collect", quiet_for="7d"))
    model.will(mend("os._exit(0)", "found = rows()", "collect.py"))

    [asked] = technical(pulse)["needs_you"]

    assert ("it found nothing" in asked["body"], in_force()) == (True, [])


def test_a_step_whose_code_holds_a_credential_asks_and_does_not_show_it(broken, pulse, model):
    broken(files={"collect.py": f"KEY = {model.key!r}\n{COLLECT}"})
    model.will(mend())

    [asked] = technical(pulse)["needs_you"]

    assert ("holds something like a credential" in asked["body"], in_force()) == (True, [])
    assert model.key not in asked["body"] + model.brief


def test_a_consumer_that_fails_with_or_without_the_patch_makes_it_ask(broken, pulse, model, feed):
    report = {"id": "report", "run": "test ! -e closed", "needs": ["out/prices.json"], "effects": "none"}
    workflow = broken(feed.step("collect"), report)
    (workflow.folder / "closed").touch()
    model.will(mend())

    [asked] = technical(pulse)["needs_you"]

    assert ('step "report" could not be tried on its output' in asked["body"], in_force()) == (True, [])


def test_where_a_replay_no_longer_shows_the_fault_a_patch_needs_a_test_and_must_suit_todays_data(
    broken, pulse, model, feed
):
    broken(pulse={"autonomy": {"run": "ask"}})
    feed.key = "price"
    turn = {
        "A replay did not show the fault: the step ran well. Give a test": patch(),
        "After the patch, the step": patch('item["cost"]', test=TEST),
        "The owner is asked": patch(test=TEST),
    }
    model.will(list(turn.values()), [finish()])

    technical(pulse)

    assert (unsaid(model, turn), repairs.get("f3").proof, in_force()) == ({}, "regression", [])


@pytest.mark.parametrize(
    ("verify", "reply"),
    [
        ("exit 3", "did not show the fault: it exited with code 3"),
        ("true", "did not show the fault: it passed"),
        ("! grep -q cost pricing.py", "After the patch, `! grep -q cost pricing.py` exited with code 1"),
    ],
    ids=["fails anyway", "passes anyway", "fails only after"],
)
def test_a_verify_command_that_does_not_show_the_fault_proves_nothing(broken, pulse, model, feed, verify, reply):
    broken(feed.step("send", verify=verify))
    model.will([patch()], [finish()])

    seen = technical(pulse)

    assert (unsaid(model, [reply]), repairs.get("f1").state, seen["needs_you"]) == ({}, "refused", [])


def test_a_test_cannot_prove_a_patch_for_a_step_that_logged_no_error(broken, pulse, model, feed):
    broken(feed.step("send", run="python send.py 2>/dev/null"))
    model.will([patch(test=TEST), patch(untested=True)], [finish()])

    [asked] = technical(pulse)["needs_you"]

    assert ("logged no error" in model.tool_replies[0], asked["title"]) == (True, 'Repair step "send" (untested)?')


@pytest.mark.parametrize(
    ("others", "files", "why"),
    [
        ([], {"tests/test_live.py": "import not_installed\n"}, "none of the project's own tests passes"),
        ([{"id": "buy", "run": "python buy.py", "effects": "spend"}], {"buy.py": "import pricing\n"}, "spends money"),
    ],
    ids=["its own tests say nothing", "a step that spends shares the file"],
)
def test_at_full_a_proven_patch_asks_where_the_proof_does_not_reach(broken, pulse, model, feed, others, files, why):
    workflow = broken(feed.step("send"), *others, files=files, pulse=FULL)
    model.will(mend(test=TEST))

    [asked] = technical(pulse)["needs_you"]

    assert (why in asked["body"], (workflow.folder / "pricing.py").read_text()) == (True, PRICING)


def test_no_tool_reaches_the_host_of_a_step_that_spends(broken, pulse, model, feed):
    broken(feed.step("send", effects="spend"))
    asked, url = [], f"http://{feed.host}/prices"
    feed.status = lambda: asked.append("GET") or 200
    looks = {
        "spends money": call("fetch_host", step="send", url=url),
        "URLError": call("try_command", step="send", command="python send.py"),
        "cannot hold a NUL": call("try_command", step="send", command="true\0"),
    }
    model.will(list(looks.values()), mend(test=TEST))

    technical(pulse)

    assert (unsaid(model, looks), asked, feed.posted) == ({}, [], [])


def test_an_outage_that_lasts_two_runs_cannot_be_called_no_problem(make, pulse, model):
    make([{"id": "collect", "run": "echo 'The shop is down.'; exit 1", "effects": "none"}])
    pulse("run", "news")
    pulse("run", "news")
    endings = {"failed twice running": "not_a_problem", "The disposition is one of": "whatever"}
    model.will(
        [call("record_pulse_issue", issue="i1", disposition=it, reason="Down.") for it in endings.values()], "No."
    )

    [issue] = technical(pulse)["issues"]["open"]

    assert (unsaid(model, endings), issue["disposition"]) == ({}, None)


def test_a_patch_that_passes_its_replay_and_fails_for_real_is_not_called_fixed(broken, pulse, model, feed):
    broken()
    feed.status = lambda: 503 if in_force() else 200
    model.will([patch()], [finish()])

    [issue] = technical(pulse)["issues"]["open"]

    assert (unsaid(model, ["passed its replay, and was dropped"]), issue["id"], in_force()) == ({}, "i1", [])


@pytest.fixture
def repaired(broken, pulse, model, feed):
    """Repair f1 is in force, and a real run has gone well with it."""
    workflow = broken(feed.step("collect"), OTHER)
    model.will(mend())
    technical(pulse)
    assert pulse("run", "news").code == 0
    return workflow


@pytest.fixture
def broken_again(repaired, pulse, feed):
    feed.key = "amount"
    pulse("run", "news")
    return repaired


def test_a_second_repair_builds_on_the_one_in_force_and_they_are_kept_as_one(broken_again, pulse, model):
    model.will([call("read_code", step="collect", path="pricing.py")], mend(**SECOND))
    technical(pulse)
    assert (RIGHT in model.tool_replies[0], RIGHT in model.brief, in_force()) == (True, True, ["f2"])

    assert ("It is part of f2 now" in pulse("keep", "f1").err, in_force()) == (True, ["f2"])

    assert (pulse("keep", "f2").code, pulse("run", "news").code, in_force()) == (0, 0, [])
    assert f'if "price" in item else {SECOND["new"]}' in (broken_again.folder / "pricing.py").read_text()


@pytest.mark.parametrize("how", ["undone", "failed", "approved and undone by its change"])
def test_the_first_repair_is_in_force_again_when_the_second_goes(broken_again, pulse, model, feed, how):
    model.will(mend(**SECOND, doubt="It may be net." if "approved" in how else None))
    seen = technical(pulse)
    if how == "undone":
        pulse("undo", "f2")
    elif how == "failed":
        feed.key = "sum"
        pulse("run", "news")
    else:
        pulse("answer", seen["needs_you"][-1]["id"], "approve")
        assert repairs.get("f1").outcome == "It is part of f2 now."
        pulse("undo", f"c{repairs.get('f2').change_id}")

    assert [it["id"] for it in pulse("issues", "news", "--json").json["open"]] == ["i2"]
    feed.key = "cost"
    assert (in_force(), pulse("run", "news").code) == (["f1"], 0)


@pytest.mark.parametrize(("edited", "left"), [("collect.py", ["f1"]), ("pricing.py", [])])
def test_an_edit_drops_only_the_repairs_of_that_file(broken_again, pulse, model, edited, left):
    renames = 'price_of({"cost": item["amount"]} if "amount" in item else item)'
    model.will(mend(renames, "price_of(item)", "collect.py", "i2"))
    technical(pulse)
    assert in_force() == ["f2"]
    file = broken_again.folder / edited
    file.write_text(f"# Mine.\n{file.read_text()}")

    pulse("run", "news")

    assert in_force() == left


def test_a_run_outside_pulse_that_lacked_the_repair_asks_the_owner_to_keep_it(repaired, pulse, model):
    pulse("record", "news", "collect", "--exit", 1)

    asked = technical(pulse)["needs_you"]

    assert (any("pulse keep f1" in it["body"] for it in asked), len(model.requests), in_force()) == (True, 1, ["f1"])


def test_a_step_that_left_the_plan_takes_its_repair_and_its_issue_with_it(broken_again, pulse, model):
    (broken_again.folder / "plan.json").write_text(json.dumps({"steps": [OTHER]}))

    found = technical(pulse)["issues"]

    assert (found["open"], found["closed"][0]["resolution"]) == ([], "The step is no longer in the plan.")
    assert (repairs.get("f1").outcome, len(model.requests)) == ("Its step is no longer in the plan.", 1)
    assert (pulse("keep", "f1").code != 0, (broken_again.folder / "pricing.py").read_text()) == (True, PRICING)


def test_a_repair_whose_file_became_a_link_out_of_the_folder_is_dropped(repaired, pulse, tmp_path):
    shared = (repaired.folder / "pricing.py").rename(tmp_path / "shared.py")
    (repaired.folder / "pricing.py").symlink_to(shared)

    assert (pulse("keep", "f1").code != 0, in_force(), shared.read_text()) == (True, [], PRICING)


def test_a_fault_that_outlives_the_owners_edit_goes_back_to_the_model(broken, pulse, model, feed):
    workflow = broken(feed.step("send"))
    model.will([call("record_pulse_issue", issue="i1", disposition="user_decision", reason="Ask the shop."), finish()])
    [first] = technical(pulse)["needs_you"]
    (workflow.folder / "pricing.py").write_text(f"# Mine.\n{PRICING}")
    pulse("run", "news")
    model.will(mend(test=TEST))

    [asked] = technical(pulse)["needs_you"]

    assert (asked["title"], asked["id"] == first["id"]) == ('Repair step "send"?', False)
