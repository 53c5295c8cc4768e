"""A kill at the worst line of each thing that writes files, and what Pulse clears up afterwards."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

from prefect_pulse.app.repairs import keep
from prefect_pulse.ledger import changes, issues, outbox, recovery, repairs, runs, workflows
from prefect_pulse.ledger.runs import StepResult
from prefect_pulse.ledger.tables import Repair, Run
from prefect_pulse.policy.modules import TECHNICAL
from prefect_pulse.policy.patches import Edit, Patch
from prefect_pulse.policy.runs import RunVerdict
from prefect_pulse.tasks.backup import back_up
from prefect_pulse.tasks.sandbox.scratch import spare_folder
from prefect_pulse.tasks.tidying import tidy_up

PRELUDE = """
import os, sys
from pathlib import Path
from prefect_pulse.ledger import repairs, workflows
from prefect_pulse.tasks import files
from prefect_pulse.tasks.shelf import Shelved

def die(*_, **__):
    os.kill(os.getpid(), 9)

def die_before_naming(part):
    sys.addaudithook(lambda event, args: event == "os.rename" and part in str(args[1]) and die())
"""
AN_EXTRA_RUN = """
outputs = Shelved(paths=["out", "sent"], records=["sent"], maybe_records=["out"], needed=["out"])
with files.turn_on("news") as folder, folder.standing_in({"issue.md": "Welcome!"}, outputs):
    for name, text in {"out/page": "new", "out/extra": "new", "out/log": "one two", "sent": "all"}.items():
        Path(name).write_text(text)
    Path("out/gone").unlink()
    die()
"""
BEFORE = {"issue.md": "Issue 1", "out/page": "old", "out/log": "one", "out/gone": "old", "sent": "none"}


def killed(workflow, code):
    assert subprocess.run([sys.executable, "-c", PRELUDE + code], cwd=workflow.folder).returncode == -signal.SIGKILL


def held(workflow):
    found = (file for file in workflow.folder.rglob("*") if file.is_file() and file.suffix != ".json")
    return {str(file.relative_to(workflow.folder)): file.read_text() for file in found if file.name != "soul.md"}


def test_a_killed_extra_run_has_its_outputs_put_back_but_not_its_record_of_what_it_sent(make, cli, home):
    news = make(files=BEFORE)
    times = {name: (news.folder / name).stat().st_mtime_ns for name in ("issue.md", "out/page", "out/gone")}
    killed(news, AN_EXTRA_RUN)
    (news.folder / "out/page").write_text("mine")

    tidy_up()

    assert held(news) == BEFORE | {"out/log": "one two", "sent": "all"}
    assert {name: (news.folder / name).stat().st_mtime_ns for name in times} == times
    assert not list(home.glob("journal/*/files"))
    [put_back] = changes.announced("news", 5)
    cli("undo", put_back.ref)
    assert held(news)["out/page"] == "mine"


@pytest.mark.slow
def test_the_owners_edit_of_a_stand_in_after_a_kill_stands(make):
    news = make(files=BEFORE)
    killed(news, AN_EXTRA_RUN)
    (news.folder / "issue.md").write_text("mine")

    tidy_up()

    assert (held(news)["issue.md"], held(news)["out/page"]) == ("mine", "old")


@pytest.mark.slow
def test_an_output_comes_back_that_a_killed_run_had_turned_from_a_file_to_a_folder_or_the_reverse(make):
    news = make(files=BEFORE)
    swap = "rm -r out sent; touch out; mkdir -p sent/by; touch sent/by/hand"
    block = 'files.turn_on("news") as folder, folder.standing_in({}, Shelved(paths=["out", "sent"]))'
    killed(news, f"with {block}: os.system({swap!r}), die()")

    tidy_up()

    assert held(news) == BEFORE


@pytest.mark.slow
def test_a_roll_back_that_cannot_be_made_is_an_alarm_until_it_can(make):
    news = make(files=BEFORE)
    block = 'files.turn_on("news") as folder, folder.standing_in({}, Shelved(paths=["out/page"]))'
    killed(news, f'with {block}: os.system("rm -r out; touch out"), die()')

    tidy_up()
    [alarm] = outbox.alarms("news")
    assert f"File exists ({news.folder / 'out'})" in alarm.title

    (news.folder / "out").unlink()
    tidy_up()
    assert (outbox.alarms("news"), held(news)["out/page"]) == ([], "old")


@pytest.mark.slow
def test_the_outputs_of_a_repaired_step_come_back_all_or_none(make):
    news = make(files=BEFORE)
    take_in = 'folder.take_in({"out/page": Path("sent"), "out/log": Path("sent")})'
    killed(news, f'die_before_naming("news/out/log")\nwith files.turn_on("news") as folder: {take_in}')
    assert held(news)["out/page"] == "none"

    tidy_up()

    assert held(news) == BEFORE


def test_a_killed_processs_scratch_copy_and_journal_draft_are_removed_and_a_live_ones_are_not(make, home):
    code = """
from prefect_pulse.tasks.sandbox.scratch import spare_folder
die_before_naming("journal")
with spare_folder() as spare, files.turn_on("news") as folder:
    (spare / "locked").mkdir(mode=0)
    folder.write("A note", {"note.md": "new"})
"""
    killed(make(), code)
    assert len(list(home.rglob("scratch-*"))) == 2

    with spare_folder() as in_use_now:
        tidy_up()
        assert list(home.resolve().rglob("scratch-*")) == [in_use_now]


@pytest.mark.slow
def test_a_killed_backup_leaves_no_draft_and_is_made_again_at_the_next_run(make, home):
    news = make()
    start = 'from prefect_pulse.tasks.backup import back_up\nback_up(workflows.open_by_id("news"))'
    killed(news, f'sys.addaudithook(lambda event, args: event == "shutil.move" and die())\n{start}')
    assert [file.name for file in home.glob("backups/news/*")] == [".pulse-backup-news"]

    tidy_up()

    assert list(home.glob("backups/news/*")) == []
    assert Path(back_up(news)).is_file()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["link", ".result.json", "soul.md", "workflow.json"])
def test_a_killed_restore_can_be_run_again_as_it_was(make, cli, tmp_path, tmp_path_factory, monkeypatch, name):
    news = make(soul="mine")
    (news.folder / "link").symlink_to("soul.md")
    path, back = back_up(news), tmp_path / "back"
    monkeypatch.setenv("PULSE_HOME", str(tmp_path_factory.mktemp("other-home")))
    start = f"from prefect_pulse.tasks.restore import restore\nrestore(Path({path!r}), Path({str(back)!r}))"
    line = f'event in ("os.symlink", "os.rename") and str(args[1]).endswith("/{name}")'
    killed(news, f"sys.addaudithook(lambda event, args: {line} and die())\n{start}")
    assert (back.exists(), (back / "workflow.json").exists()) == (True, False)

    assert cli("restore", path, back).code == 0

    assert sorted(it.name for it in back.iterdir()) == ["link", "plan.json", "soul.md", "workflow.json"]
    assert (back / "link").read_text() == workflows.open_by_id("news").text("soul.md") == "mine"


@pytest.fixture
def repaired(make):
    news = make([{"id": "work", "run": "python work.py", "effects": "none"}], files={"work.py": "print(1)\n"})
    issue = issues.raise_issue("news", TECHNICAL, "work/failed", "work", "It failed", "")
    patch = Patch.on(news.folder, [Edit(path="work.py", old="1", new="2")])
    about = {"key": patch.key, "content": patch.model_dump(), "summary": "Mend.", "diff": "", "proof": "replay"}
    repairs.put_in_force(
        repairs.add(Repair(workflow_id="news", issue_id=issue.id, step="work", state="proposed", **about))
    )
    return news


def test_a_keep_that_is_killed_before_it_is_recorded_leaves_the_repair_in_force(repaired, cli):
    killed(repaired, 'from prefect_pulse.app.repairs import keep\nrepairs.mark_written = die\nkeep("f1")')
    assert held(repaired) == {"work.py": "print(2)\n"}

    cli("status", "news")
    tidy_up()

    assert (repairs.get("f1").state, held(repaired)) == ("in_force", {"work.py": "print(1)\n"})
    assert (keep("f1").state, held(repaired)) == ("written", {"work.py": "print(2)\n"})


@pytest.mark.slow
def test_an_undo_that_is_killed_before_it_is_recorded_can_be_made_again(repaired, cli):
    keep("f1")
    killed(repaired, 'from prefect_pulse.app.repairs import undo\nrepairs.move = die\nundo("f1")')

    assert cli("undo", "f1").code == 0
    assert (repairs.get("f1").state, held(repaired)) == ("undone", {"work.py": "print(1)\n"})


def test_the_owner_is_told_of_a_run_that_died_between_two_steps(make):
    news = make()
    run = runs.start(Run(workflow_id="news", origin="owner", holder="gone"))
    runs.finish_step(news, runs.start_step(run, "work", ""), StepResult(RunVerdict("ok")))

    recovery.sweep("news")
    recovery.sweep("news")

    assert [(it.title, it.body) for it in outbox.due("news")] == [
        ("Run r1 was lost.", 'Its process died after step "work".')
    ]
