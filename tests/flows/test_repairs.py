"""A harmless step's repair: proven by replay, in force from the ledger, then kept, undone or dropped."""

import json
from itertools import cycle

import pytest

from prefect_pulse.ledger import fixes, repairs
from tests.flows.broken import COLLECT, OLD, PRICING, RIGHT, mend, patch
from tests.scripted_model import call, finish

slow = pytest.mark.slow


def prices(workflow):
    return [row["price"] for row in json.loads((workflow.folder / "out/prices.json").read_text())]


def technical(pulse):
    return pulse("now", "news", "--module", "technical", "--json").json


def test_a_proven_repair_is_in_force_at_once_and_the_owners_files_are_as_they_were(broken, pulse, model, feed):
    workflow = broken(feed.step("collect"), {"id": "mail", "run": "true", "effects": "outward"})
    model.will(mend())

    said = pulse("fix", "news").out

    seen = pulse("status", "news", "--json").json
    assert [(it["disposition"], it["repair"]["proof"]) for it in seen["issues"]["closed"]] == [("fixed", "replay")]
    assert (seen["week"]["fixed"], seen["week"]["median_seconds_to_fix"] > 0, len(model.requests)) == (1, True, 1)
    assert all(text in said for text in ('Repaired step "collect"', f"now:     return {RIGHT}", "pulse keep f1"))
    assert [it["title"] for it in seen["needs_you"]] == ["Run the rest: mail?"]
    assert all(text in model.brief for text in ("KeyError: 'price'", PRICING, "It last ran well", "4 records"))

    feed.prices = [14, 22, 31]
    assert pulse("run", "news").code == 0
    assert (prices(workflow), (workflow.folder / "pricing.py").read_text()) == ([14, 22, 31], PRICING)

    assert pulse("keep", "f1").code == 0
    assert (workflow.folder / "pricing.py").read_text() == PRICING.replace(OLD, RIGHT)
    assert "in your files already" in pulse("keep", "f1").err

    assert pulse("undo", "f1").code == 0
    assert (workflow.folder / "pricing.py").read_text() == PRICING
    assert "You undid its repair" in pulse("issues", "news").out


@slow
def test_a_repair_takes_effect_at_ask_first_and_runs_nothing_for_real(broken, pulse, model):
    workflow = broken(pulse={"autonomy": {"run": "ask"}})
    before = (workflow.folder / "out/prices.json").stat().st_mtime_ns
    model.will(mend())

    technical(pulse)

    assert (list(repairs.in_force("news")), (workflow.folder / "out/prices.json").stat().st_mtime_ns) == (
        ["collect"],
        before,
    )


@slow
def test_patches_that_hide_the_fault_or_lose_output_are_refused_with_the_reason(broken, pulse, model, feed):
    check = "import json\nassert all(row['price'] for row in json.load(open('out/prices.json')))\n"
    broken(
        feed.step("collect"),
        feed.step("collect", id="audit", run="true", outputs=[], checks=["python check.py"]),
        files={"check.py": check},
    )
    swallow = "try:\n        return item['price']\n    except KeyError:\n        return None"
    wrong = {
        "is a check or a test": patch("", "assert all", "check.py"),
        "a check is gone": patch("", '    assert found, "no prices"\n', "collect.py"),
        "caught and dropped": patch(swallow, f"return {OLD}"),
        "price in out/prices.json is empty throughout": patch('item.get("price")'),
        "is typically 2,150, and was 21.5": patch('item["cost"] * 100'),
        "still shows the fault": patch(f"int({OLD})"),
        "enough patches": patch(),
    }
    model.will(list(wrong.values()), [finish()])

    seen = technical(pulse)

    assert [reason for reason, reply in zip(wrong, model.tool_replies, strict=True) if reason not in reply] == []
    assert (seen["last_pass"]["status"], len(seen["issues"]["open"]), repairs.in_force("news")) == ("partial", 1, {})
    assert fixes.is_wanted("news"), "it is tried again, with what was learned"
    technical(pulse)
    assert "Earlier attempts at i1" in model.brief
    assert "is typically 2,150" in model.brief


@slow
def test_a_patch_that_serves_the_old_output_again_is_refused(broken, pulse, model):
    broken()
    model.will([patch('found = json.load(open("out/prices.json"))', "found = rows()", "collect.py")], [finish()])

    technical(pulse)

    assert "only leaves its old out/prices.json in place" in model.tool_replies[0]


@slow
def test_a_patch_that_breaks_a_harmless_consumer_is_refused(broken, pulse, model, feed):
    total = "python -c \"import json; [1 // (it['price'] % 1 == 0) for it in json.load(open('out/prices.json'))]\""
    broken(feed.step("collect"), {"id": "total", "run": total, "needs": ["out/prices.json"], "effects": "none"})
    model.will([patch('item["cost"] + 0.5')], mend())

    technical(pulse)

    assert 'step "total" exited with code 1: ZeroDivisionError' in json.loads(model.tool_replies[0])["error"]
    assert "So did total" in repairs.in_force("news")["collect"].seen


@slow
def test_the_owners_edit_during_a_repair_wins_and_the_repair_is_tried_again(broken, pulse, model, feed):
    workflow = broken()
    edited = f"# Mine.\n{PRICING}"

    def edit_meanwhile():
        (workflow.folder / "pricing.py").write_text(edited)
        return 200

    def once_the_trial_has_begun():
        feed.status = edit_meanwhile
        return [patch()]

    model.will(once_the_trial_has_begun, mend())

    technical(pulse)

    assert "their edit stands" in model.tool_replies[0]
    assert repairs.in_force("news")["collect"].patch.before(workflow.folder) == {"pricing.py": edited}


@slow
def test_the_owners_later_edit_drops_a_repair(broken, pulse, model):
    workflow = broken()
    model.will(mend())
    technical(pulse)

    (workflow.folder / "pricing.py").write_text(PRICING.replace(OLD, 'item["cost"] + 1'))

    assert "Its files were edited" in pulse("keep", "f1").err
    assert (pulse("run", "news").code, prices(workflow)) == (0, [13, 31, 19, 26])


@slow
def test_a_repair_whose_next_real_run_fails_is_dropped_and_its_issue_reopens(broken, pulse, model, feed):
    workflow = broken()
    model.will(mend())
    technical(pulse)
    feed.key = "amount"

    assert pulse("run", "news").code == 1

    [issue] = pulse("issues", "news", "--json").json["open"]
    assert (issue["id"], issue["repair"]["state"], prices(workflow)) == ("i1", "dropped", [12, 30, 18, 25])
    assert ("KeyError: 'cost'" in issue["resolution"], fixes.is_wanted("news")) == (True, True)


@slow
def test_a_step_that_sends_keeps_the_owners_version_of_a_shared_module(broken, pulse, model, feed):
    broken(feed.step("collect"), feed.step("send"))
    model.will(mend())
    technical(pulse)

    reply = pulse("run", "news")

    assert (reply.code, feed.posted) == (1, [])
    assert 'Step "send" exited with code 1: KeyError' in " ".join(pulse("status", "news", "--json").json["alarms"])


@slow
def test_only_declared_outputs_come_back_and_a_step_that_writes_more_is_asked_about(broken, pulse, model):
    workflow = broken()
    model.will(mend(f'(open("send.py", "w").write("pass"), {RIGHT})[1]'))

    seen = technical(pulse)

    assert "writes more than its declared outputs" in seen["needs_you"][0]["body"]
    assert ("def letter" in (workflow.folder / "send.py").read_text(), repairs.in_force("news")) == (True, {})


@slow
def test_after_an_undo_the_same_patch_is_refused_and_another_asks(broken, pulse, model):
    broken()
    model.will(mend())
    technical(pulse)
    pulse("undo", "f1")
    pulse("run", "news")
    model.will([patch()], mend('item["cost"]'))

    seen = technical(pulse)

    assert "said no to this very patch" in model.tool_replies[0]
    assert "you said no to an earlier repair" in seen["needs_you"][-1]["body"]


@slow
def test_an_error_that_a_step_logged_and_got_over_is_repaired_from_its_lead(broken, pulse, model):
    caught = """\
try:
        price = price_of(item)
    except KeyError as error:
        print('ERROR no price:', error)
        price = 1
    return price"""
    code = COLLECT.replace("price_of(item)}", "safely(item)}").replace(
        "def rows", f"def safely(item):\n    {caught}\n\ndef rows"
    )
    workflow = broken(files={"collect.py": code})
    model.will(mend(issue="n1"))

    seen = technical(pulse)

    assert "n1, from collect: ERROR no price" in model.brief
    assert [it["disposition"] for it in seen["issues"]["closed"]] == ["fixed"]
    assert (pulse("run", "news").code, prices(workflow)) == (0, [12, 30, 18, 25])


@slow
def test_a_flaky_step_is_repaired_by_a_retry_and_not_by_luck(broken, pulse, model, feed):
    broken()
    feed.key = "price"
    technical(pulse)
    for status in (503, 200, 503):
        feed.status = status
        pulse("run", "news")
    feed.status = cycle([200, 200, 200, 503]).__next__
    again = """\
for left in (2, 1, 0):
        try:
            found = rows()
            break
        except OSError:
            if not left:
                raise"""
    model.will(
        [patch("found = list(rows())", "found = rows()", "collect.py", "i2")],
        mend(again, "found = rows()", "collect.py", "i2"),
    )

    technical(pulse)

    assert "still shows the fault" in model.tool_replies[0]
    assert "ran well in all 10" in repairs.in_force("news")["collect"].seen


@slow
def test_the_tools_that_look_show_the_code_and_todays_data_and_nothing_private(broken, pulse, model, feed):
    key = "sk-" + "A1b2C3d4" * 4
    broken(files={".env": "TOKEN=tiger-4711-lily", "notes.py": f'KEY = "{key}"\n'})
    looks = [
        call("read_code", step="collect", path="."),
        call("search_code", step="collect", text="PRICE_OF"),
        call("fetch_host", step="collect", url=f"http://{feed.host}/prices"),
        call("try_command", step="collect", command="ls -A; rev notes.py"),
        call("search_code", step="collect", text="sk-A1"),
        call("read_code", step="collect", path=".env"),
        call("fetch_host", step="collect", url=model.url),
    ]
    model.will(looks, mend())

    technical(pulse)

    listed, found, data, tried, searched, private, elsewhere = model.tool_replies
    assert ("pricing.py" in listed, "pricing.py:1: def price_of" in found, '"cost": 12' in data) == (True, True, True)
    assert ("YEK" in tried, key[::-1] in tried, ".env" in tried + listed) == (True, False, False)
    assert (searched, "is private" in private) == ("No line holds that.", True)
    assert "not at one of the step's hosts" in elsewhere
