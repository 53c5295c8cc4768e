"""What a command in the sandbox can see, change and use up."""

import os
import signal
import subprocess
import sys
from pathlib import Path
from uuid import uuid4

import psutil
import pytest

from prefect_pulse.errors import InputError
from prefect_pulse.tasks.process import environment, run_command
from prefect_pulse.tasks.sandbox import limits, mounts
from prefect_pulse.tasks.sandbox.isolation import DidNotStart, Sandbox, why_unavailable
from prefect_pulse.tasks.sandbox.scratch import Scratch, desks
from prefect_pulse.tasks.tidying import tidy_up
from tests.sandboxed import needs_sandbox, python, run, sandbox_in, write
from tests.waiting import eventually

pytestmark = needs_sandbox


@pytest.fixture
def box(tmp_path):
    return sandbox_in(tmp_path)


def readable(box, *files):
    """Which of the files a command can read."""
    return run(box, "; ".join(f"cat '{file}' >/dev/null 2>&1 && echo '{file}'" for file in files)).lines


def running(mark):
    return [it for it in psutil.process_iter(["cmdline"]) if mark in " ".join(it.info["cmdline"] or ())]


def test_the_copy_stands_where_the_real_folder_is(box):
    write(box.origin / "real.txt", "real")
    write(box.copy / "copied.txt", "copied")

    ran = run(box, f"pwd; ls; echo made > {box.origin}/made.txt")

    assert (ran.trouble, ran.lines) == (None, [str(box.origin), "copied.txt"])
    assert (box.copy / "made.txt").read_text() == "made\n"
    assert [path.name for path in box.origin.iterdir()] == ["real.txt"]


def test_the_home_folder_the_ledger_and_private_files_cannot_be_read(make, home, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    key = write(tmp_path / ".ssh/id_ed25519", "key")
    workflow = make(files={".env": "TOKEN=1", "customers.csv": "a", "open.txt": "b"}, private=["customers.csv"])
    box = sandbox_in(tmp_path, workflow.folder)
    Scratch(workflow, box.copy)
    ledger = [file for file in home.iterdir() if file.is_file()]
    private = [workflow.folder / ".env", workflow.folder / "customers.csv", "../.ssh/id_ed25519"]

    assert ledger
    assert readable(box, key, *ledger, *private, "open.txt") == ["open.txt"]


def test_of_etc_only_what_programs_need_is_there(box):
    names = run(box, "ls -A /etc /etc/ssl /usr/local").lines

    assert {"passwd", "hosts"} <= set(names)
    assert not {"shadow", "ssh", "environment", "pip.conf", "npmrc", "gitconfig", "private", "etc"} & set(names)


def test_what_lies_under_a_system_path_is_still_hidden(tmp_path, monkeypatch):
    shared, system = tmp_path / "share", mounts._system()
    monkeypatch.setattr(mounts, "_system", lambda: [*system, shared])
    monkeypatch.setenv("PULSE_HOME", str(shared / "pulse"))
    monkeypatch.setenv("HOME", str(shared / "owner"))
    names = ("pulse/ledger", "owner/.netrc", "project/.git/config", "project/.env", "project/job/.env", "manual.txt")
    files = [write(shared / name, "text") for name in names]

    assert readable(sandbox_in(tmp_path, shared / "project/job"), *files) == [str(shared / "manual.txt")]


def test_only_the_steps_own_variables_get_in(box, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-hush")
    monkeypatch.setenv("https_proxy", "http://owner:hush@127.0.0.1:9")
    monkeypatch.setenv("TZ", "Asia/Tokyo")

    for hosts in ([], ["feed.test"]):
        command = 'echo "$PULSE_PARAM_TOPIC $TZ"; cat /proc/*/environ /proc/*/cmdline'
        ran = run(box, command, hosts=hosts, variables={"PULSE_PARAM_TOPIC": "$(it's) --text"})

        assert ran.lines[0] == "$(it's) --text Asia/Tokyo"
        assert "PYTHONUNBUFFERED=1" in ran.output
        assert "hush" not in ran.output


def test_a_variable_cannot_add_an_argument_to_bubblewrap(box):
    with pytest.raises(InputError, match="NUL"):
        run(box, "true", variables={"TOPIC": "x\0--dir\0/made"})


def test_nothing_outside_the_copy_can_be_written(box, tmp_path):
    library = write(box.origin / ".venv/lib/library.py", "real")
    module = write(box.origin / "node_modules/left/index.js", "real")
    beside = Path(sys.prefix, f"lib/{uuid4().hex}")
    refused = [library, module, box.origin / ".venv/new", beside, "/etc/hosts", f"/{beside.name}"]

    ran = run(box, "; ".join(f"(echo changed > {file}) 2>/dev/null && echo {file}" for file in refused))
    kept_inside = run(box, f"touch {tmp_path}/new ~/new; cat {library}")

    assert (ran.lines, kept_inside.output) == ([], "real")
    assert not any(path.exists() for path in (tmp_path / "new", Path.home() / "new", beside))
    assert sorted(path.name for path in box.copy.rglob("*")) == [".venv", "node_modules"]


def test_tmp_and_home_are_fresh_for_each_command(box):
    assert run(box, "echo a > /tmp/left && echo b > ~/left && cat /tmp/left ~/left").lines == ["a", "b"]
    assert readable(box, "/tmp/left", Path.home() / "left") == []


def test_a_link_out_of_the_copy_and_a_pipe_do_not_outlast_the_command(box):
    secret = write(box.origin / ".env", "TOKEN=1")

    ran = run(box, f"mkdir out; touch a; ln -s ../a out/fair; ln -s {secret} out/report; mkfifo pipe; chmod 0 out")

    assert sorted(str(path.relative_to(box.copy)) for path in box.copy.rglob("*")) == ["a", "out", "out/fair"]
    assert "The sandbox removed out/report, which was not a file of the copy." in ran.lines


@pytest.mark.parametrize("command", ["exit 3", "exit 139", "kill -TERM $$", "no-such-program", "yes | head -1"])
def test_a_command_ends_in_the_same_words_as_outside(box, command):
    pieces = []
    outside = run_command(command, box.origin, environment(box.origin, {}), 60, pieces.append)

    ran = run(box, command)

    assert (ran.trouble, ran.output) == (outside, b"".join(pieces).decode())


def test_a_sandbox_that_cannot_start_is_not_taken_for_a_failed_command(box):
    with pytest.raises(DidNotStart, match="bwrap"):
        run(Sandbox(box.copy / "missing", box.origin), "true")


def test_a_machine_without_user_namespaces_is_told_how_to_get_them(tmp_path, monkeypatch):
    write(tmp_path / "bwrap", "#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1", 0o755)
    monkeypatch.setenv("PATH", str(tmp_path))

    assert "bwrap: No permissions to create new namespace" in why_unavailable.__wrapped__()
    assert "user namespaces" in why_unavailable.__wrapped__()


@pytest.mark.parametrize(
    ("limit", "most", "command", "words"),
    [
        ("OUTPUT_BYTES", 1_000_000, "yes", "1 MB of output"),
        ("PROCESSES", 8, "for n in $(seq 12); do sleep 50 & done; wait", "8 processes"),
        ("MEMORY_BYTES", 50_000_000, python("import time; a = b'x' * 80_000_000; time.sleep(50)"), "50 MB of memory"),
        ("WRITTEN_BYTES", 1_000_000, "head -c 9000000 /dev/zero > big", "1 MB of files written"),
        ("WRITTEN_BYTES", 1_000_000, "touch $(seq 300); sleep 50", "1 MB of files written"),
    ],
)
def test_a_command_that_uses_too_much_is_stopped(box, monkeypatch, limit, most, command, words):
    monkeypatch.setattr(limits, limit, most)

    assert run(box, command).trouble == f"was stopped at the sandbox's limit of {words}"
    assert all(file.stat().st_size <= most + 1 for file in box.copy.iterdir())


def test_a_full_tmp_is_said_to_be_the_sandboxs(box, monkeypatch):
    monkeypatch.setattr(limits, "TEMPORARY_BYTES", 1_000_000)

    ran = run(box, "head -c 2000000 /dev/zero > /tmp/big")

    assert ran.trouble == "exited with code 1, out of space: the sandbox's /tmp and home hold 1 MB each"


@pytest.mark.parametrize(("end", "trouble"), [("true", None), ("sleep 50", "was stopped at its time limit of 1 s")])
def test_nothing_that_a_command_started_outlives_it(box, end, trouble):
    mark = uuid4().hex
    daemon = f"setsid sh -c 'touch up; sleep 50; : {mark}' & until [ -e up ]; do sleep 0.01; done"

    assert run(box, f"{daemon}; {end}", seconds=1 if trouble else 60).trouble == trouble
    assert running(mark) == []


def test_it_dies_with_pulse_and_only_then_are_its_files_cleared_up(box, home, tmp_path):
    mark = uuid4().hex
    code = (
        "import os, pathlib; from prefect_pulse.tasks.sandbox.isolation import Sandbox;"
        "Sandbox(pathlib.Path('copy'), pathlib.Path('origin').absolute()).run(os.environ['COMMAND'], {}, 60, len)"
    )
    variables = os.environ | {"COMMAND": f"touch up; sleep 600; : {mark}", "TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path, env=variables) as pulse:
        eventually((box.copy / "up").exists)
        tidy_up()
        was_running, in_use = running(mark), list(home.rglob("arguments"))
        pulse.send_signal(signal.SIGKILL)

    eventually(lambda: not running(mark))
    assert was_running
    assert [file.exists() for file in in_use] == [True]
    tidy_up()
    assert (list(desks().iterdir()), sorted(tmp_path.iterdir())) == ([], [box.copy, box.origin])
