import io
import json
import os
import shutil
import tarfile
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from sqlmodel import select

from prefect_pulse import clock
from prefect_pulse.errors import PulseError
from prefect_pulse.ledger import archive, decisions, issues, leases, marks, news, outbox, schedules, tables, workflows
from prefect_pulse.ledger.database import reading, writing
from prefect_pulse.policy.actions import Option, Question, RunSteps
from prefect_pulse.policy.modules import GOAL_WORK, TECHNICAL
from prefect_pulse.tasks import backup, files
from prefect_pulse.tasks.after_run import keep_a_backup
from prefect_pulse.tasks.backup import back_up
from tests.archived import dump

NOON = datetime(2030, 3, 5, 12, tzinfo=UTC)


@pytest.fixture
def at(time_machine):
    return lambda **later: time_machine.move_to(NOON + timedelta(**later))


@pytest.fixture
def new_machine(tmp_path_factory, monkeypatch):
    return lambda: monkeypatch.setenv("PULSE_HOME", str(tmp_path_factory.mktemp("other-home")))


def entries(path):
    with tarfile.open(path) as tar:
        return {entry.name: tar.extractfile(entry).read() if entry.isfile() else b"" for entry in tar}


def rewritten(path, first=None, extra=()):
    """The archive, with another manifest or with more entries."""
    contents = entries(path) | ({"manifest.json": first} if first else {})
    return packed(Path(path).with_name("changed.tar.gz"), contents, extra)


def packed(path, contents, extra=()):
    with tarfile.open(path, "w:gz") as tar:
        for name, content in contents.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
        for name, kind, target in extra:
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = kind, target
            tar.addfile(entry)
    return path


def rows(model, workflow_id="news"):
    with reading() as session:
        return list(session.exec(select(model).filter_by(workflow_id=workflow_id)))


def add(row):
    with writing() as session:
        session.add(row)
    return row


def ask(workflow, key="send"):
    question = Question(
        kind="question", key=key, title="Send?", body="Run r1 stopped.", options=[Option(id="yes", label="Yes")]
    )
    return decisions.ask(workflow.id, TECHNICAL, question, "binding")


def live_a_little(workflow):
    """Leaves a row in every table, with every kind of reference between them."""
    own = {"workflow_id": workflow.id}
    one_pass = add(tables.Pass(holder="gone", status="completed", **own))
    run = add(tables.Run(origin="extra", status="ok", pass_id=one_pass.id, **own))
    step = add(tables.StepRun(run_id=run.id, origin="extra", step="work", status="ok", excerpt="fit r1 = 0.9", **own))
    issue = issues.raise_issue(workflow.id, TECHNICAL, "work/failed", "work", "It failed", "")
    with writing() as session:
        session.get_one(tables.Issue, issue.id).last_step_run_id = step.id
    decision = ask(workflow, issue.subject)
    news.tell(workflow.id, "old", "Read already.")
    read = {"module": GOAL_WORK, "status": "completed", "news_read": news.last_id(workflow.id)}
    review = add(tables.Review(pass_id=one_pass.id, due_reason="", **read, **own))
    news.tell(workflow.id, "a good run", f"Run {run.ref}: ok.")
    links = [run.ref, decision.ref, f"pulse/work/runs/{run.ref}/a.md"]
    item = add(tables.WorkItem(title="Try it", status="done", links=links, started_in=one_pass.id, **own))
    add(tables.RuleTest(item_id=item.id, rule="Be brief.", wording="Be full.", runs=2, runs_left=1, **own))
    add(tables.Repair(issue_id=issue.id, key="k", step="work", summary="Mend", diff="", state="in_force", **own))
    add(tables.Improvement(key="k", step="work", title="Faster", measure="seconds", before=9, expected=3, **own))
    add(tables.Feedback(text="More like this.", **own))
    add(tables.Lookup(review_id=review.id, kind="search", text="newsletters", **own))
    add(tables.Audit(review_id=review.id, **own))
    add(tables.Concern(step="work", gist="slow", text="Slow.", **own))
    add(tables.Value(metric="signups", day=NOON.date(), labels="", value=0.1, **own))
    add(tables.Mark(key="sample/signups", value="m", **own))
    add(tables.Charge(pass_id=one_pass.id, capped=True, tokens=5, **own))
    add(tables.Event(name="pulse.run.failed", **own))
    with files.turn_on(workflow.id) as folder:
        folder.write("Reworded", {"soul.md": b"after"})


def test_there_is_one_backup_a_local_day_however_many_ask(make, at):
    workflow = make(pulse={"schedule": {"timezone": "Asia/Kolkata"}})
    at(hours=0)
    with ThreadPoolExecutor(4) as pool:
        assert len(list(filter(None, pool.map(back_up, [workflow] * 8)))) == 1
    at(hours=6, minutes=25)
    assert back_up(workflow) is None
    at(hours=6, minutes=35)
    assert Path(back_up(workflow)).name.startswith("news-20300305T1835")


def test_a_backup_can_be_turned_off(make):
    assert back_up(make(backup={"enabled": False})) is None


def test_a_failed_backup_is_tried_again_the_next_hour_and_not_at_every_run(make, at, tmp_path):
    workflow = make(backup={"to": "../store"})
    (tmp_path / "store").write_text("in the way")
    at(minutes=0)
    with pytest.raises(PulseError, match=r'"backup": cannot write .* to .*store'):
        back_up(workflow)
    (tmp_path / "store").unlink()
    at(minutes=5)
    with pytest.raises(PulseError, match="cannot write"):
        back_up(workflow)
    assert not (tmp_path / "store").exists()
    at(hours=1)
    assert Path(back_up(workflow)).stat().st_mode & 0o777 == 0o600


def test_retention_removes_only_this_workflows_older_archives(make, at, tmp_path):
    others = {"news-2-20200101T000000Z.tar.gz", "news-20200101T000000Z.tar.gz.mine", "news-final.tar.gz"}
    workflow = make(backup={"to": "kept", "keep": 2}, files={f"kept/{name}": "" for name in others})
    made = []
    for day in range(4):
        at(days=day)
        made.append(Path(back_up(workflow)).name)

    assert {path.name for path in (workflow.folder / "kept").iterdir()} == others | set(made[2:])


def test_an_archive_leaves_out_what_is_private_outside_or_can_be_rebuilt(make, tmp_path):
    secret = dict.fromkeys((".env", "a/.git/config", "keys.env", "vault/x", "id.key"), "TOKEN=tell-no-one")
    tools = dict.fromkeys(("py/pyvenv.cfg", "py/lib/x.py", "a/node_modules/x.js", "a/__pycache__/x", "kept/old"), "")
    settings = {"env_file": "keys.env", "private": ["vault/", "*.key"], "backup": {"to": "kept"}}
    workflow = make(files=secret | tools | {"a/data.csv": "1", ".gitignore": "*.csv"}, **settings)
    (tmp_path / "outside").write_text("tell-no-one")
    (workflow.folder / "out").symlink_to(tmp_path / "outside")
    os.mkfifo(workflow.folder / "pipe")
    live_a_little(make(id="another"))

    found = entries(back_up(workflow))

    kept = ["a", "a/data.csv", "plan.json", "soul.md", "workflow.json"]
    assert sorted(found) == [*(f"folder/{name}" for name in kept), "ledger.jsonl", "manifest.json"]
    assert b"tell-no-one" not in b"".join(found.values())
    assert b"another" not in found["ledger.jsonl"]


def test_an_earlier_version_is_left_out_if_it_is_private_or_holds_a_secret(make):
    earlier = {"plain.md": "plain", "id.key": "withheld", "leaky.md": "see tell-no-one-42"}
    workflow = make(files=earlier | {".env": "TOKEN=tell-no-one-42"}, private=["*.key"])
    with files.turn_on(workflow.id) as folder:
        folder.write("Tidied", dict.fromkeys(earlier, b"tidy"))

    assert [content for name, content in entries(back_up(workflow)).items() if "journal/" in name] == [b"plain"]


def test_a_folder_over_the_limit_is_refused_before_anything_is_written(make, home):
    workflow = make(files={"dump.sql": ""})
    os.truncate(workflow.folder / "dump.sql", 50 * backup.MOST_BYTES)

    with pytest.raises(PulseError, match=r'over 1 GB\. A large file is dump\.sql.*"private"'):
        back_up(workflow)
    assert not (home / "backups").exists()
    assert back_up(make(private=["dump.sql"]))


def test_a_backup_that_is_cut_off_leaves_no_file(make, home, monkeypatch):
    def stop(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(archive, "earlier_versions", stop)
    with pytest.raises(KeyboardInterrupt):
        back_up(make())
    assert list((home / "backups/news").iterdir()) == []


def test_the_rows_are_written_once_the_folder_is_free_and_are_as_they_stood_with_its_files(make, monkeypatch):
    def meanwhile(_):
        assert not leases.live(leases.folder_lease("news"))
        add(tables.Feedback(workflow_id="news", text="Too late."))
        return []

    workflow = make()
    add(tables.Feedback(workflow_id="news", text="In time."))
    monkeypatch.setattr(archive, "earlier_versions", meanwhile)

    written = entries(back_up(workflow))["ledger.jsonl"]

    assert (b"In time." in written, b"Too late." in written, len(rows(tables.Feedback))) == (True, False, 2)


def test_a_backup_does_not_wait_for_a_run_that_has_the_folder(make, home):
    workflow = make()
    with leases.held(leases.folder_lease("news")):
        keep_a_backup(workflow)
    assert ((home / "backups").exists(), backup.is_owed("news")) == (False, True)
    keep_a_backup(workflow)
    assert (len(list(home.glob("backups/news/*.tar.gz"))), backup.is_owed("news")) == (1, False)


@pytest.mark.slow
def test_neither_a_backup_nor_a_restore_holds_every_row_in_memory(make, cli, new_machine, tmp_path):
    workflow = make()
    with writing() as session:
        said = [{"workflow_id": "news", "text": f"{it:1000}", "at": NOON} for it in range(60_000)]
        session.connection().execute(archive.TABLES[tables.Feedback].insert(), said)
    new = tmp_path / "back"
    tracemalloc.start()
    try:
        path = back_up(workflow)
        new_machine()
        cli("restore", path, new)
        _, most_held = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert most_held < 30e6
    assert len(rows(tables.Feedback)) == 60_000


def test_an_archive_of_the_first_format_has_its_rows_before_its_files_and_is_restored(make, cli, new_machine, tmp_path):
    live_a_little(workflow := make(soul="before"))
    found = entries(back_up(workflow))
    manifest = json.dumps(json.loads(found.pop("manifest.json")) | {"format": 1}).encode()
    path = packed(tmp_path / "old.tar.gz", {"manifest.json": manifest} | dict(sorted(found.items(), reverse=True)))
    new_machine()

    assert list(entries(path))[1] == "ledger.jsonl"
    assert cli("restore", path, tmp_path / "back").code == cli("undo", "c1").code == 0
    assert (tmp_path / "back/soul.md").read_text() == "before"


def test_a_new_machine_gets_the_files_every_row_and_undo(make, cli, new_machine, tmp_path):
    workflow = make(soul="before", files={"bin/go é.sh": "echo"})
    (workflow.folder / "bin/go é.sh").chmod(0o755)
    (workflow.folder / "latest").symlink_to(workflow.folder / "bin")
    live_a_little(workflow)
    carried = set(archive.TABLES) - {tables.Registration, tables.Event, tables.Notice, tables.Mark, tables.Decision}
    before = {model: [row.model_dump() for row in rows(model)] for model in carried}
    path = back_up(workflow)
    new_machine()

    reply = cli("restore", path, tmp_path / "back")

    assert (reply.code, "Its history is back too." in reply.out) == (0, True)
    assert all(before.values()), "a new table needs a row in live_a_little"
    assert {model: [row.model_dump() for row in rows(model)] for model in carried} == before
    assert (tmp_path / "back/latest").resolve() == tmp_path / "back/bin"
    assert os.access(tmp_path / "back/bin/go é.sh", os.X_OK)
    assert cli("undo", "c1").code == 0
    assert (tmp_path / "back/soul.md").read_text() == "before"


def test_among_other_workflows_the_rows_get_new_ids_and_references_follow(make, cli, new_machine, tmp_path):
    workflow = make()
    live_a_little(workflow)
    path = back_up(workflow)
    new_machine()
    live_a_little(make(id="another"))
    untouched = dump("another")

    assert "under new ids" in cli("restore", path, tmp_path / "back").out

    assert dump("another") == untouched
    [item], [step], [issue] = rows(tables.WorkItem), rows(tables.StepRun), rows(tables.Issue)
    assert (item.links, item.started_in) == (["r2", "d2", "pulse/work/runs/r1/a.md"], 2)
    assert (step.run_id, step.excerpt, issue.last_step_run_id) == (2, "fit r1 = 0.9", step.id)
    assert [it.text for it in news.unread("news", by_model=True)] == ["Run r2: ok."]
    assert decisions.get("d2").question.key == "issue/2"
    assert decisions.get("d2").question.body.endswith("Run r2 stopped.")
    issues.close(issues.Ending(issue.id, "fixed", ""))
    assert (outbox.alarms("news"), decisions.get("d2").state) == ([], "withdrawn")


def test_nothing_that_was_waiting_in_the_archive_happens_by_itself(make, cli, new_machine, tmp_path):
    workflow = make()
    live_a_little(workflow)
    applied, pending = (decisions.answer(ask(workflow, key).ref, "yes", None) for key in "ab")
    decisions.settle(applied, "applied", "Sent.")
    with writing() as session:
        session.get_one(tables.Registration, "news").chosen_at = clock.now()
    path = back_up(workflow)
    new_machine()

    cli("restore", path, tmp_path / "back")

    assert [decisions.get(ref).state for ref in ("d1", "d2", "d3")] == ["open", "applied", "unapplied"]
    assert "may have been carried out" in decisions.get("d1").question.body
    assert not decisions.begin_applying(pending, "anyone")
    assert (outbox.workflows_with_due(), rows(tables.Event)) == ([], [])
    assert (workflows.registration("news").chosen_at, workflows.registration("news").early_at) == (None, None)


def test_a_scheduled_time_since_the_backup_is_not_run_again(make, cli, new_machine, tmp_path, at):
    workflow = make(schedules=[{"id": "daily", "cron": "0 7 * * *"}])
    [daily] = workflow.config.schedules
    at(days=0)
    schedules.due(workflow, daily, clock.now())
    path = back_up(workflow)
    at(days=1)
    assert schedules.claim(workflow, daily, clock.now())
    new_machine()

    cli("restore", path, tmp_path / "back")

    assert schedules.claim(workflow, daily, clock.now()) is None
    at(days=2)
    assert schedules.claim(workflow, daily, clock.now()) == NOON + timedelta(days=2, hours=-5)


def test_after_the_folder_is_lost_the_ledgers_newer_rows_win(make, cli, tmp_path):
    workflow = make()
    decision = ask(workflow)
    path = back_up(workflow)
    decisions.settle(decisions.answer(decision.ref, "yes", None), "applied", "Sent.")
    ask(workflow, "later")
    shutil.rmtree(workflow.folder)

    assert "already had its history" in cli("restore", path, tmp_path / "back").out

    assert [decisions.get(ref).state for ref in ("d1", "d2")] == ["applied", "open"]
    assert workflows.open_by_id("news").folder == tmp_path / "back"


def test_a_workflow_that_returns_from_another_machine_brings_its_newer_history(
    make, cli, new_machine, home, tmp_path, monkeypatch
):
    workflow = make()
    decision = ask(workflow)
    path = back_up(workflow)
    shutil.rmtree(workflow.folder)
    new_machine()
    cli("restore", path, tmp_path / "away")
    decisions.settle(decisions.answer(decision.ref, "yes", None), "applied", "Sent.")
    marks.advance("news", "backup/tried", "")
    path = back_up(workflows.open_by_id("news"))
    monkeypatch.setenv("PULSE_HOME", str(home))

    assert cli("restore", path, workflow.folder).code == 0

    assert [(it.state, it.outcome) for it in rows(tables.Decision)] == [("applied", "Sent.")]


def test_while_the_workflow_has_its_folder_a_restore_is_only_a_copy(make, cli, tmp_path):
    workflow = make(soul="mine")

    assert "only a copy" in cli("restore", back_up(workflow), tmp_path / "back").out

    assert (tmp_path / "back/soul.md").read_text() == "mine"
    assert workflows.open_by_id("news").folder == workflow.folder


def test_the_history_of_another_workflow_with_the_same_id_is_not_erased(make, cli, new_machine, tmp_path):
    path = back_up(make())
    new_machine()
    live_a_little(namesake := make())
    shutil.rmtree(namesake.folder)

    reply = cli("restore", path, tmp_path / "back")

    assert (reply.code, "another workflow" in reply.err, len(rows(tables.Run))) == (2, True, 1)
    assert not (tmp_path / "back").exists()


def test_a_restore_refuses_a_folder_that_is_not_empty(make, cli):
    workflow = make(soul="mine")

    reply = cli("restore", back_up(workflow), workflow.folder)

    assert (reply.code, "not an empty folder" in reply.err, workflow.text("soul.md")) == (2, True, "mine")


@pytest.mark.parametrize(
    "extra",
    [
        [("folder/../escaped", tarfile.REGTYPE, "")],
        [("folder/link", tarfile.SYMTYPE, "..")],
        [("folder/link", tarfile.SYMTYPE, ".."), ("folder/link/escaped", tarfile.SYMTYPE, "back")],
        [("folder/link", tarfile.SYMTYPE, ".."), ("folder/link/escaped", tarfile.REGTYPE, "")],
        [("folder/link", tarfile.LNKTYPE, "../news/soul.md")],
        [("folder/pipe", tarfile.FIFOTYPE, "")],
    ],
)
def test_an_archive_with_an_entry_that_no_backup_has_changes_nothing(make, cli, new_machine, tmp_path, extra):
    path = rewritten(back_up(make()), extra=extra)
    new_machine()

    reply = cli("restore", path, tmp_path / "back")

    assert (reply.code, "not a Pulse backup" in reply.err) == (2, True)
    assert ([it.name for it in tmp_path.iterdir()], workflows.registered()) == (["news"], [])


@pytest.mark.parametrize("damage", [lambda raw: raw[:-4], lambda raw: raw[:200], lambda _: b"text", lambda _: b""])
def test_a_damaged_archive_is_refused(make, cli, tmp_path, damage):
    path = Path(back_up(make()))
    path.write_bytes(damage(path.read_bytes()))

    reply = cli("restore", path, tmp_path / "back")

    assert (reply.code, "damaged" in reply.err, (tmp_path / "back").exists()) == (2, True, False)


def test_an_archive_from_a_newer_pulse_is_refused(make, cli, tmp_path):
    path = back_up(make())
    manifest = json.loads(entries(path)["manifest.json"]) | {"format": backup.FORMAT + 1}

    assert "Upgrade Pulse" in cli("restore", rewritten(path, json.dumps(manifest).encode()), tmp_path / "back").err


@pytest.mark.parametrize("newer", ["ledger", "archive"])
def test_a_restore_never_revives_a_decision_that_the_older_history_knows_to_be_applied(
    make, cli, new_machine, home, tmp_path, monkeypatch, newer
):
    def approve():
        decisions.settle(decisions.answer("d1", "approve", "Go."), "applied", "Sent.")

    def run():
        add(tables.Run(workflow_id="news", origin="owner", status="ok"))

    workflow = make()
    send = Option(id="approve", label="Do it now", action=RunSteps(steps=["work"], purpose="extra"))
    decisions.ask("news", GOAL_WORK, Question(kind="approval", key="k", title="Send?", body="", options=[send]), "")
    add(tables.WorkItem(workflow_id="news", title="A welcome", status="needs_user", links=["d1"]))
    path = back_up(workflow)
    shutil.rmtree(workflow.folder)
    if newer == "archive":
        approve()
    new_machine()
    cli("restore", path, tmp_path / "away")
    (run if newer == "archive" else approve)()
    marks.advance("news", "backup/tried", "")
    path = back_up(workflows.open_by_id("news"))
    monkeypatch.setenv("PULSE_HOME", str(home))
    if newer == "ledger":
        run()

    assert cli("restore", path, workflow.folder).code == 0

    [decision], [item] = rows(tables.Decision), rows(tables.WorkItem)
    assert (decision.state, decision.answer, decision.note, len(rows(tables.Run))) == ("applied", "approve", "Go.", 1)
    assert (item.status, "other copy" in decision.outcome) == ("done", True)


def test_a_failing_backup_raises_one_alarm_until_one_is_made(make, at, tmp_path):
    workflow = make(backup={"to": "../store"})
    (tmp_path / "store").write_text("in the way")
    for hour in range(2):
        at(hours=hour)
        keep_a_backup(workflow)
    [notice] = rows(tables.Notice)
    assert (notice.title.startswith("The backup failed."), notice.standing) == (True, True)

    (tmp_path / "store").unlink()
    at(hours=2)
    keep_a_backup(workflow)
    assert outbox.alarms("news") == []
