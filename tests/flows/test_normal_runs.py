import os
import sys
from itertools import product

import psutil
import pytest
from prefect.states import Cancelling

from prefect_pulse.ledger import concerns, runs
from tests.waiting import eventually

COLLECT = {"id": "collect", "run": "sh collect.sh", "outputs": ["items.txt"]}
DRAFT = {"id": "draft", "run": "cp items.txt out/issue.md", "needs": ["items.txt"], "outputs": ["out/issue.md"]}
SEND = {"id": "send", "run": "cat out/issue.md >> sent.txt", "needs": ["out/issue.md"]}
FILES = {"collect.sh": "echo one > items.txt", "out/.keep": "", "sent.txt": ""}
APART = {"prepare": ["collect", "draft"], "send": ["send"], "collect": ["collect"]}
HANGS = """
import os, subprocess, sys, time
children = [
    subprocess.Popen(["sleep", "120"]).pid,
    subprocess.Popen(["sleep", "120"], start_new_session=True, env={"PATH": os.defpath}).pid,
    int(subprocess.check_output("sleep 120 >/dev/null 2>&1 & echo $!", shell=True, start_new_session=True)),
]
with open("pids.new", "w") as file:
    print(os.getpid(), *children, file=file)
os.rename("pids.new", "pids")
time.sleep(120)
"""


def statuses(reply):
    return [step["status"] for step in reply.json["steps"]]


def sent(news):
    return (news.folder / "sent.txt").read_text().split()


def collect_will(news, script):
    (news.folder / "collect.sh").write_text(script)


def all_ended(news):
    pids = {int(pid) for pid in (news.folder / "pids").read_text().split()}
    assert len(pids) == 4
    return not any(it.pid in pids and it.info["status"] != "zombie" for it in psutil.process_iter(["status"]))


def test_a_route_runs_its_own_steps_in_its_own_order_and_never_falls_back(make, pulse):
    steps = [{"id": name, "run": f"echo {name} >> sent.txt"} for name in "abc"]
    news = make(steps, routes={"issue": ["c", "a"]})

    missing = pulse("run", news.id, "--route", "isue")
    assert (missing.code, 'Did you mean "issue"?' in missing.err) == (2, True)
    assert pulse("run", news.id, "--route", "issue").code == 0
    assert sent(news) == ["c", "a"]


def test_a_parameter_stays_text(make, pulse):
    step = {"id": "work", "run": 'printf %s "$PULSE_PARAM_TOPIC/$PULSE_PARAM_MOST"', "params": {"topic": "", "most": 3}}
    news, topic = make([step]), "007 $(touch made); `touch made` a=b 'é\""

    assert pulse("run", news.id, "--param", f"topic={topic}", "--json").json["steps"][0]["excerpt"] == f"{topic}/3"
    assert not (news.folder / "made").exists()
    assert pulse("run", news.id, "--param", "topik=x").code == 2


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"run": "echo 'ERROR feed down'; echo Bye; exit 3"}, "exited with code 3: ERROR feed down"),
        ({"run": "true"}, "exited 0 without writing items.txt"),
        ({"checks": ["true", "sh check.sh"]}, "failed its check `sh check.sh`, which exited with code 1: No links"),
    ],
)
def test_a_failed_step_says_why_and_ends_the_run(fields, reason, make, pulse):
    news = make([COLLECT | fields, DRAFT, SEND], files=FILES | {"check.sh": "echo No links; exit 1"})

    reply = pulse("run", news.id, "--json")

    assert (reply.code, statuses(reply), reply.json["steps"][0]["reason"]) == (1, ["failed"], reason)
    assert reply.json["concerns"] == []


@pytest.mark.parametrize(
    ("script", "fields", "expected"),
    [
        ("true", {}, ["hollow", "skipped", "skipped", "ok"]),
        ("echo '[ ]' > items.txt", {}, ["hollow", "skipped", "skipped", "ok"]),
        ("true", {"quiet_for": "7d"}, ["quiet", "quiet", "quiet", "ok"]),
    ],
)
def test_last_weeks_output_is_not_sent_when_a_step_delivers_nothing(script, fields, expected, make, pulse):
    last_week = {"collect.sh": script, "items.txt": "old", "out/issue.md": "old"}
    steps = [COLLECT | fields, DRAFT, SEND | {"needs": ["out"]}, {"id": "tidy", "run": "true"}]
    news = make(steps, files=FILES | last_week)

    reply = pulse("run", news.id, "--json")

    assert (statuses(reply), sent(news), reply.code) == (expected, [], int("hollow" in expected))


@pytest.mark.parametrize("script", ["true", "exit 1"])
def test_last_weeks_output_is_not_sent_again_by_another_route(script, make, pulse):
    news = make([COLLECT, DRAFT, SEND], files=FILES, routes=APART)
    for route in ("prepare", "send"):
        pulse("run", news.id, "--route", route)
    collect_will(news, script)
    pulse("run", news.id, "--route", "prepare")

    assert statuses(pulse("run", news.id, "--route", "send", "--json")) == ["skipped"]
    assert sent(news) == ["one"]

    (news.folder / "out/issue.md").write_text("mine")
    pulse("run", news.id, "--route", "send")
    assert sent(news) == ["one", "mine"]


def test_what_a_poller_found_before_it_went_quiet_is_sent_once(make, pulse):
    send = SEND | {"run": "cat items.txt >> sent.txt", "needs": ["items.txt"]}
    news = make([COLLECT | {"quiet_for": "7d"}, send], files=FILES)
    pulse("run", news.id, "--step", "collect")
    collect_will(news, "true")
    assert pulse("run", news.id, "--step", "collect", "--json").json["status"] == "quiet"

    assert [pulse("run", news.id, "--step", "send", "--json").json["status"] for _ in range(2)] == ["ok", "quiet"]
    assert sent(news) == ["one"]


def test_a_hanging_step_is_stopped_with_all_its_children(make, pulse):
    news = make([{"id": "work", "run": f"{sys.executable} -S hang.py", "timeout": "2s"}], files={"hang.py": HANGS})

    run = pulse("run", news.id, "--json").json

    assert (run["status"], run["steps"][0]["reason"]) == ("failed", "was stopped at its time limit of 2 s")
    eventually(lambda: all_ended(news))


def test_killing_pulse_takes_the_steps_children_with_it_and_the_run_is_lost(make, pulse, spawn):
    news = make([{"id": "work", "run": f"{sys.executable} hang.py"}], files={"hang.py": HANGS})
    process = spawn("run", news.id)
    eventually((news.folder / "pids").exists)

    process.kill()
    process.wait()

    eventually(lambda: all_ended(news))
    pulse("status", news.id)
    run = runs.get(news.id, "r1")
    assert (run.status, [step.status for step in runs.steps_of(run)]) == ("lost", ["lost"])


def test_a_caught_error_is_a_lead_once_and_never_an_issue(make, pulse):
    def technical():
        status = pulse("now", news.id, "--json").json
        assert status["issues"]["open"] == []
        return status["last_pass"]["modules"][3]

    news = make([{"id": "work", "run": 'echo "$(date +%T) ERROR job $$ could not reach the feed"'}])
    assert [pulse("run", news.id).code for _ in range(2)] == [0, 0]
    assert technical()["reason"] == "1 new concern passed on."

    pulse("run", news.id)
    assert technical()["status"] == "skipped"
    assert [lead.times for lead in concerns.leads(news.id)] == [3]


def test_at_most_fifty_leads_are_handed_on(make):
    news = make()
    for step in "ab":
        concerns.report(news.id, step, [f"Feed {one}{two} is down" for one, two in product("ghijkl", repeat=2)])

    assert len(concerns.leads(news.id)) == 50


def test_a_run_elsewhere_is_evidence_like_any_other(make, cli, tmp_path):
    news, log = make([COLLECT], metrics=[{"id": "sent"}]), tmp_path / "ci.log"
    log.write_text("METRIC: sent+=4\nMETRIC: snet=1\nCONCERNS: Few items\nTimeoutError: feed\n")

    failed = cli("record", news.id, "collect", "--exit", 1, "--log", log, "--json")
    good = cli("record", news.id, "collect", "--exit", 0, "--log", log, "--json").json

    assert (failed.code, failed.json["steps"][0]["reason"]) == (0, "exited with code 1: TimeoutError: feed")
    typo, few, error = sorted(concern["text"] for concern in good["concerns"])
    assert (good["status"], few, error) == ("ok", "Few items", "TimeoutError: feed")
    assert 'Did you mean "sent"?' in typo
    assert [it["value"] for it in cli("metric", "show", news.id, "sent", "--json").json["observations"]] == [8]
    assert cli("record", news.id, "colect", "--exit", 0).code == 2
    assert cli("record", news.id, "collect", "--exit", 0, "--log", tmp_path / "gone").code == 2


def test_a_step_that_prints_100_mb_leaves_a_short_excerpt(make, pulse, home):
    command = "head -c 100000000 /dev/zero | tr '\\0' x; echo; echo METRIC: sent=3"
    news = make([{"id": "work", "run": command}], metrics=[{"id": "sent"}])

    excerpt = pulse("run", news.id, "--json").json["steps"][0]["excerpt"]

    assert len(excerpt) < 8100
    assert "100,000,016 bytes in all" in excerpt
    assert sum(map(os.path.getsize, home.rglob("*"))) < 5_000_000
    assert [it["value"] for it in pulse("metric", "show", news.id, "sent", "--json").json["observations"]] == [3]


@pytest.mark.slow
def test_after_cancel_no_step_starts_even_with_no_runner_to_stop_the_flow(make, prefect, spawn):
    first = {"id": "first", "run": "touch began; until test -e go; do sleep 0.05; done"}
    news = make([first, {"id": "next", "run": "touch late"}])
    process = spawn("run", news.id)
    eventually((news.folder / "began").exists)

    prefect.set_flow_run_state(runs.get(news.id, "r1").flow_run_id, Cancelling(), force=True)
    (news.folder / "go").touch()

    process.wait(60)
    assert ((news.folder / "late").exists(), runs.get(news.id, "r1").status) == (False, "cancelled")
