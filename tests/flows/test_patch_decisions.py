"""A patch for a step that cannot be replayed: proven by verify or a regression test, and written after a yes."""

import os
import subprocess

import pytest

from prefect_pulse.ledger import fixes, repairs
from prefect_pulse.tasks.repair import proving
from prefect_pulse.tasks.repair.bench import bench_for
from prefect_pulse.tasks.secrets import Secrets
from tests.flows.broken import FILES, OLD, PRICING, RIGHT, SEND, TEST, mend, patch
from tests.scripted_model import finish

pytestmark = pytest.mark.slow

FULL = {"autonomy": {"outward": "auto", "change": "auto"}}
MENDED = PRICING.replace(OLD, RIGHT)


def technical(pulse):
    return pulse("now", "news", "--module", "technical", "--json").json


def test_a_step_that_sends_is_never_run_for_a_trial_and_its_patch_is_one_yes_away(broken, pulse, model, feed):
    workflow = broken(feed.step("send"))
    sends = f"{TEST}import runpy\ntry:\n    runpy.run_path('send.py', run_name='__main__')\nexcept OSError:\n    pass\n"
    model.will(mend(test=sends))

    seen = technical(pulse)

    [asked], [issue] = seen["needs_you"], seen["issues"]["open"]
    assert (feed.posted, seen["last_pass"]["status"], issue["disposition"]) == ([], "completed", "user_decision")
    assert all(text in asked["body"] for text in (f"+    return {RIGHT}", "failed with the logged error"))
    assert (workflow.folder / "pricing.py").read_text() == PRICING
    pulse("run", "news")
    assert not fixes.is_wanted("news"), "what waits on the owner starts no fix run"

    assert "pulse answer d2 approve" not in pulse("answer", asked["id"], "approve").out, "that run is not the latest"
    assert (workflow.folder / "pricing.py").read_text() == MENDED
    assert pulse("issues", "news", "--json").json["closed"][0]["disposition"] == "fixed"


def test_after_a_yes_the_run_that_stopped_is_offered(broken, pulse, model, feed):
    broken(feed.step("send"))
    model.will(mend(test=TEST))
    technical(pulse)

    assert "pulse answer d2 approve" in pulse("answer", "d1", "approve").out
    assert (pulse("answer", "d2", "approve").code, feed.posted) == (0, ["12, 30, 18, 25"])


def test_a_test_that_does_not_show_the_logged_fault_in_the_projects_code_proves_nothing(broken, pulse, model, feed):
    own = """\
import unittest, pricing
class T(unittest.TestCase):
    def test_it(self):
        self.assertEqual(pricing.price_of({'price': 1}), 1)
"""
    broken(feed.step("send"), files={"tests/test_pricing.py": own})
    staged = "if 'cost' not in open('pricing.py').read():\n    raise KeyError('price')\nassert True\n"
    wrong = {
        "Give a test": patch(),
        "assert what the code should give": patch(test="import send\nsend.letter([{'cost': 1}])\n"),
        "must fail and show the logged error": patch(
            test="import pricing\nassert 'cost' in open('pricing.py').read()\n"
        ),
        "even when the patched files are empty": patch(test=staged),
        "no longer pass": patch('item["cost"]', test='from send import letter\nassert letter([{"cost": 3}]) == "3"\n'),
    }
    model.will(list(wrong.values()), [finish()])

    seen = technical(pulse)

    assert [reason for reason, reply in zip(wrong, model.tool_replies, strict=True) if reason not in reply] == []
    assert seen["needs_you"] == []


def test_the_owners_verify_command_is_a_proof(broken, pulse, model, feed):
    dry = SEND.replace(
        "    urllib.request.urlopen(os", '    "--dry-run" in __import__("sys").argv or urllib.request.urlopen(os'
    )
    broken(feed.step("send", verify="python send.py --dry-run"), files={"send.py": dry})
    model.will(mend())

    [issue] = technical(pulse)["issues"]["open"]

    assert (issue["repair"]["proof"], issue["repair"]["state"], feed.posted) == ("verify", "proposed", [])


def test_at_full_a_proven_patch_is_written_and_taken_back_if_its_first_run_fails(broken, pulse, model, feed):
    workflow = broken(feed.step("send"), pulse=FULL)
    model.will(mend(test=TEST))
    technical(pulse)
    assert (workflow.folder / "pricing.py").read_text() == MENDED

    feed.key = "amount"
    pulse("run", "news")

    assert (workflow.folder / "pricing.py").read_text() == PRICING
    assert [(it["id"], it["repair"]["state"]) for it in pulse("issues", "news", "--json").json["open"]] == [
        ("i1", "dropped")
    ]


@pytest.mark.parametrize(
    ("effects", "turn", "why"),
    [
        ("spend", mend(test=TEST), "spends money"),
        ("outward", mend(test=TEST, doubt="Cost may leave out tax."), "because of a guess: Cost may leave out tax."),
        ("outward", mend(untested=True), "it is untested"),
        ("outward", mend('item.get("price", 3)', test=TEST), 'a default in the place of the missing "price"'),
    ],
)
def test_even_at_full_some_patches_wait_for_a_yes(broken, pulse, model, feed, effects, turn, why):
    workflow = broken(feed.step("send", effects=effects), pulse=FULL)
    model.will(turn)

    [asked] = technical(pulse)["needs_you"]

    assert (why in asked["body"], (workflow.folder / "pricing.py").read_text()) == (True, PRICING)


def test_with_no_sandbox_a_patch_is_an_untested_decision_and_a_real_run_closes_the_issue(
    broken, pulse, model, monkeypatch
):
    broken()
    monkeypatch.setattr(proving, "why_unavailable", lambda: "There is no sandbox.")
    model.will(mend())
    [asked] = technical(pulse)["needs_you"]
    assert (asked["title"], asked["recommendation"]) == ('Repair step "collect" (untested)?', "reject")

    pulse("answer", asked["id"], "approve")
    assert len(pulse("issues", "news", "--json").json["open"]) == 1
    pulse("run", "news")

    assert pulse("issues", "news", "--json").json["closed"][0]["disposition"] == "fixed"


def test_a_no_stands_until_the_facts_change(broken, pulse, model, feed):
    workflow = broken(feed.step("send"))
    model.will(mend(test=TEST))
    technical(pulse)
    pulse("answer", "d1", "reject", "--note", "The shop will rename it back.")
    pulse("run", "news")

    seen = technical(pulse)

    assert (len(model.requests), seen["needs_you"], seen["issues"]["open"]) == (1, [], [])
    assert (seen["issues"]["closed"][0]["disposition"], len(seen["alarms"])) == ("user_decision", 1)
    (workflow.folder / "send.py").write_text(f"{SEND}# Edited.\n")
    pulse("run", "news")
    assert fixes.is_wanted("news")


def test_a_patch_is_withdrawn_when_the_owner_edits_its_file(broken, pulse, model, feed):
    workflow = broken(feed.step("send"))
    model.will(mend(test=TEST))
    technical(pulse)

    (workflow.folder / "pricing.py").write_text(f"# Mine.\n{PRICING}")

    assert pulse("answer", "d1", "approve").code == 1
    assert (workflow.folder / "pricing.py").read_text() == f"# Mine.\n{PRICING}"
    assert (repairs.get("f1").state, fixes.is_wanted("news")) == ("dropped", True)


@pytest.fixture
def deployed(make, pulse, prefect, model, feed, tmp_path):
    """A deployment whose code is in a repository beside the workflow, and failed where it is deployed."""
    source = tmp_path / "repository/shop"
    source.mkdir(parents=True)
    for name in ("pricing.py", "send.py"):
        (source / name).write_bytes(FILES[name].rstrip().replace("\n", "\r\n").encode())
    (source / ".env").write_text("SHOP=tiger-4711-lily")
    subprocess.run(["git", "init", "-q", source.parent], check=True)
    prefect.create_deployment(prefect.create_flow_from_name("shop"), tmp_path.name)
    workflow = make(
        [{"id": "sync", "deployment": f"shop/{tmp_path.name}", "source": "../repository/shop", "effects": "outward"}]
    )
    crash = "import send; print('tiger-4711-lily'); send.letter([{}])"
    log = subprocess.run(
        ["python3", "-Buc", crash], cwd=source, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    (tmp_path / "log").write_text(log.stdout.replace(str(source), "/opt/flows"))

    def report(code):
        return pulse("record", "news", "sync", "--exit", code, *(["--log", tmp_path / "log"] if code else []))

    report(1)
    model.will(mend(test=TEST))
    technical(pulse)
    assert ("def price_of" in model.brief, "tiger-4711-lily" in model.brief) == (True, False)
    return workflow, source, report


def test_a_deployments_patch_is_a_file_for_git_and_is_judged_once_it_is_deployed(deployed, pulse):
    workflow, source, report = deployed
    [file] = (workflow.folder / "pulse/work/patches").glob("*.patch")
    subprocess.run(["git", "apply", file], cwd=source, check=True)
    assert (source / "pricing.py").read_bytes() == MENDED.rstrip().replace("\n", "\r\n").encode()

    report(1)
    assert technical(pulse)["issues"]["open"][0]["repair"]["state"] == "proposed", "it was not deployed yet"
    assert pulse("answer", "d1", "deployed").code == 0
    assert len(technical(pulse)["issues"]["open"]) == 1
    report(0)

    assert technical(pulse)["issues"]["closed"][0]["disposition"] == "fixed"


def test_a_patch_written_into_a_source_can_be_undone_and_reopens_if_it_fails_once_deployed(deployed, pulse, model):
    _, source, report = deployed
    assert "pulse answer d2 deployed" in pulse("answer", "d1", "approve").out
    assert RIGHT in (source / "pricing.py").read_text()
    pulse("answer", "d2", "deployed")
    report(1)
    model.will("I give up.")

    [issue] = technical(pulse)["issues"]["open"]

    assert (issue["disposition"], "(deployed) In a real run" in model.brief) == (None, True)
    assert (pulse("undo", "f1").code, RIGHT in (source / "pricing.py").read_text()) == (0, False)


def test_a_source_with_no_environment_is_tried_with_a_python_that_has_prefect(make, feed, monkeypatch):
    monkeypatch.setenv("PATH", os.defpath)
    workflow = make([{"id": "sync", "deployment": "shop/nightly", "source": "."}])

    with bench_for(workflow, workflow.plan.step("sync"), Secrets(workflow)) as bench, bench.copy() as copy:
        tried = bench.run(bench.python("-c 'import prefect'"), copy, online=False)

    assert tried.verdict.status == "ok", tried.excerpt
