"""A traced command runs as any other, and Pulse learns what it would have found outside."""

import sys

import pytest

from tests.sandboxed import lack_libseccomp, needs_sandbox, python, run, sandbox_in, write

pytestmark = needs_sandbox


@pytest.fixture
def box(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "me"))
    for name in (
        "lists/skip.txt",
        "me/.config/shop.toml",
        "me/.cache/pages",
        "origin/.git/HEAD",
        "origin/pulse/work/a",
    ):
        write(tmp_path / name, "tea")
    return sandbox_in(tmp_path)


def trace(box, command, seconds=60):
    return box.trace(command, {}, seconds, len)


@pytest.mark.parametrize(
    ("command", "missed"),
    [
        ("test -e ../lists/skip.txt", "lists/skip.txt"),
        ("cd .. && cat lists/skip.txt", "lists/skip.txt"),
        ("sh -c 'cat ~/.config/shop.toml | wc -l' & wait", "me/.config/shop.toml"),
        ("echo ../*.csv", "."),
        ("echo new > ../report.csv", "report.csv"),
        ("echo new > draft; mv draft ../report.csv", "report.csv"),
        ("echo new > ../lists/new.csv; true", "lists/new.csv"),
        ("mkdir ../archive", "archive"),
        (python("import os; os.symlink('a', '../latest')"), "latest"),
        (python("import os; os.replace('../lists/skip.txt', 'taken')"), "lists/skip.txt"),
        (python("import os; os.utime('../lists/skip.txt')"), "lists/skip.txt"),
        ("cat .git/HEAD", "origin/.git/HEAD"),
        ("ls pulse/work", "origin/pulse/work"),
        (python("import os; os.stat('lists', dir_fd=os.open('..', os.O_PATH))"), "lists"),
        (python("import os, threading as it; it.Thread(target=os.path.isdir, args=['../lists']).start()"), "lists"),
    ],
)
def test_what_it_would_have_used_outside_is_seen_however_the_path_is_made(box, tmp_path, command, missed):
    assert trace(box, command).missed == [tmp_path / missed]


@pytest.mark.parametrize(
    "command",
    [
        "cat ../no-such-file ~/.cache/pages /etc/resolv.conf; ls . /usr/lib; mkdir -p out/a; ls /var/tmp; mktemp -d",
        "bash -c 'date; whoami; sort /etc/passwd | awk 1 | sed 1d; git --version'",
        python(
            "import getpass, locale, mimetypes, platform, ssl, tempfile, uuid; mimetypes.init(); platform.platform()"
        ),
        python(
            "import multiprocessing as it, tempfile; tempfile.TemporaryDirectory().cleanup(); it.Pool(2).map(abs, [1])"
        ),
        python("import httpx, socket; httpx.Client(); socket.getaddrinfo('localhost', 80)", sys.executable),
    ],
    ids=["the same outside", "tools", "the standard library", "workers", "an editable package beside its libraries"],
)
def test_what_any_program_looks_for_is_no_loss(box, command):
    assert trace(box, command) == (None, [])


@pytest.mark.parametrize(
    "command",
    [
        "exit 3",
        "kill -TERM $$",
        "kill -KILL $$",
        "yes | head -1; trap 'exit 4' USR1; kill -USR1 $$",
        "sleep 30 & kill $!; wait $!",
        "(sleep 0.2; echo late) & kill -STOP $!; sleep 0.6; echo early; kill -CONT $!; wait",
        "ls /proc/$$/fd",
    ],
)
def test_it_prints_and_ends_as_it_does_untraced(box, command):
    pieces = []

    trouble, _ = box.trace(command, {}, 60, pieces.append)

    untraced = run(box, command)
    assert (trouble, b"".join(pieces).decode()) == (untraced.trouble, untraced.output)


def test_a_signal_never_makes_a_file_seem_absent(box):
    code = (
        "import os, signal; signal.signal(signal.SIGALRM, lambda *_: None); signal.setitimer(0, 0.001, 0.001); "
        "found = all(os.path.exists('.') for _ in range(2000)); signal.setitimer(0, 0); assert found"
    )

    assert trace(box, python(code)).trouble is None


def test_nothing_is_claimed_of_a_command_that_was_stopped(box):
    assert trace(box, "test -e ../lists; sleep 30", seconds=0.5).missed is None


def test_without_the_library_it_runs_and_nothing_is_claimed(box, monkeypatch):
    lack_libseccomp(monkeypatch)

    assert trace(box, "true") == (None, None)
