"""A repair in force runs from a copy. Whatever would go another way there asks first, or stops the run."""

import pytest

from prefect_pulse.ledger import repairs
from tests.flows.broken import COLLECT, mend, patch
from tests.sandboxed import lack_libseccomp
from tests.scripted_model import call, finish

pytestmark = pytest.mark.slow

START = COLLECT.partition("if __name__")[0]
APPENDS = f"""{START}
with open("out/prices.csv", "a") as file:
    file.write("" if file.tell() else "name,price\\n")
    file.writelines(f"{{it['name']}},{{it['price']}}\\n" for it in rows())
"""
SNAPSHOTS = f"{START}\nimport time\njson.dump(rows(), open(f'out/{{time.time_ns()}}.json', 'w'))\n"
BESIDE = "os.path.join(os.path.dirname(os.getcwd()), 'skip.txt')"


def technical(pulse):
    return pulse("now", "news", "--module", "technical", "--json").json


def skipping(path):
    """A script that leaves out the names in a file, if there is one."""
    reads = f"found = [it for it in rows() if not os.path.exists({path}) or it['name'] not in open({path}).read()]"
    return COLLECT.replace("found = rows()", reads)


@pytest.mark.parametrize(
    ("files", "step", "why"),
    [
        ({"collect.py": skipping("'skip' + '.txt'"), ".gitignore": "skip.*", "skip.txt": "tea 9"}, {}, "uses skip.txt"),
        (
            {"run.sh": "python collect.py", "collect.py": skipping("'../skip.txt'"), "../skip.txt": "tea 9"},
            {"run": "sh run.sh"},
            "a file outside the folder",
        ),
        (
            {"collect.py": skipping("json.load(open('it.json'))"), "it.json": '"../skip.txt"', "../skip.txt": "tea 9"},
            {},
            "skip.txt, which the sandbox does not have",
        ),
        ({"collect.py": skipping(BESIDE), "../skip.txt": "tea 9"}, {}, "skip.txt, which the sandbox does not have"),
        ({"collect.py": skipping("os.path.expanduser('~/.skip')")}, {}, "a file outside the folder"),
        ({"collect.py": skipping("'seen.log'") + "    print(1, file=open('seen.log', 'a'))\n"}, {}, "seen.log"),
    ],
    ids=[
        "private",
        "beside the folder",
        "named in its settings",
        "pieced together",
        "in the home",
        "a log that it reads",
    ],
)
def test_a_step_that_depends_on_more_than_its_copy_asks(broken, pulse, model, feed, files, step, why):
    broken(feed.step("collect", **step), files=files)
    model.will(mend())

    [asked] = technical(pulse)["needs_you"]

    assert (why in asked["body"], repairs.in_force("news")) == (True, {})


def test_a_step_that_cannot_be_traced_asks(broken, pulse, model, monkeypatch):
    broken()
    lack_libseccomp(monkeypatch)
    model.will(mend())

    [asked] = technical(pulse)["needs_you"]

    assert ("see which files it uses" in asked["body"], repairs.in_force("news")) == (True, {})


def test_settings_that_lead_out_of_the_folder_are_no_obstacle_to_a_step_that_never_reads_them(broken, pulse, model):
    broken(files={"mail.toml": 'list = "../readers.txt"', "../readers.txt": ""})
    model.will(mend())

    technical(pulse)

    assert list(repairs.in_force("news")) == ["collect"]


@pytest.mark.parametrize(
    ("path", "file"), [("'skip.txt'", "skip.txt"), (BESIDE, "../skip.txt")], ids=["private", "beside"]
)
def test_a_file_made_later_that_the_copy_lacks_stops_the_run_and_drops_the_repair(broken, pulse, model, path, file):
    logs = skipping(path) + "    print(1, file=open('run.log', 'a'))\n"
    workflow = broken(files={"collect.py": logs, ".gitignore": "skip.txt\n*.log"})
    model.will(mend())
    technical(pulse)
    assert pulse("run", "news").code == 0
    delivered = (workflow.folder / "out/prices.json").stat().st_mtime_ns
    (workflow.folder / file).write_text("tea 12")

    assert pulse("run", "news").code == 1

    assert ("skip.txt, which" in repairs.get("f1").outcome, repairs.in_force("news")) == (True, {})
    assert (workflow.folder / "out/prices.json").stat().st_mtime_ns == delivered
    assert (pulse("keep", "f1").code, pulse("run", "news").code) == (0, 0)
    assert "tea 12" not in (workflow.folder / "out/prices.json").read_text()


@pytest.mark.parametrize(("code", "output"), [(APPENDS, "out/prices.csv"), (SNAPSHOTS, "out")], ids=["rows", "files"])
def test_what_a_run_adds_is_judged_by_itself_and_what_was_there_must_stay(broken, pulse, model, feed, code, output):
    broken(feed.step("collect", outputs=[output]), files={"collect.py": code, "out/old.txt": "Earlier work."})
    wipes = '(open("out/old.txt", "w").write("x"), item["cost"])[1]'
    model.will([patch('item.get("price")'), patch(wipes if output == "out" else 'item["cost"]'), finish()], [finish()])

    seen = technical(pulse)

    assert "is empty throughout" in model.tool_replies[0]
    if output == "out":
        assert "rewrites out/" in seen["needs_you"][0]["body"]
    else:
        assert list(repairs.in_force("news")) == ["collect"]


def test_a_private_file_in_an_output_folder_is_never_replaced(broken, pulse, model, feed):
    workflow = broken(feed.step("collect", outputs=["out"]), files={"collect.py": APPENDS}, private=["*.csv"])
    history = (workflow.folder / "out/prices.csv").read_text()
    model.will(mend(), [finish()])

    technical(pulse)

    assert (repairs.in_force("news"), (workflow.folder / "out/prices.csv").read_text()) == ({}, history)


def test_a_default_that_zeroes_a_metric_asks(broken, pulse, model, feed):
    total = f"{START}\nprint('METRIC: total=%d' % sum(it['price'] for it in rows()))\n"
    broken(feed.step("collect", outputs=[]), files={"collect.py": total}, metrics=[{"id": "total"}])
    model.will(mend('item.get("price", 0)'))

    [asked] = technical(pulse)["needs_you"]

    assert all(words in asked["body"] for words in ("is typically 0, and was 85", 'the missing "price"'))


def test_a_step_that_appended_and_then_failed_is_not_retried(broken, pulse, feed):
    half = f"{START}\nprint('begun', file=open('out/prices.csv', 'a'), flush=True)\nrows()\n"
    workflow = broken(feed.step("collect", outputs=["out/prices.csv"]), files={"collect.py": half})

    [issue] = technical(pulse)["issues"]["open"]

    assert ("add the same again" in issue["resolution"], (workflow.folder / "out/prices.csv").read_text()) == (
        True,
        "begun\n" * 2,
    )


@pytest.mark.parametrize("is_kept_first", [False, True])
def test_an_outage_is_an_issue_of_its_own_and_not_the_repairs_fault(broken, pulse, model, feed, is_kept_first):
    broken()
    model.will(mend())
    technical(pulse)
    pulse("keep", "f1") if is_kept_first else pulse("run", "news")
    feed.status = 503
    pulse("run", "news")
    feed.status = 200
    model.will([call("record_pulse_issue", issue="i2", disposition="not_a_problem", reason="An outage."), finish()])

    closed = technical(pulse)["issues"]["closed"]

    assert {it["id"]: it["disposition"] for it in closed} == {"i1": "fixed", "i2": "not_a_problem"}
    assert (repairs.get("f1").outcome, pulse("run", "news").code) == ("", 0)
