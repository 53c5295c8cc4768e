import os
import signal
import subprocess
import sys
from itertools import count

import pytest

from prefect_pulse.errors import PulseError, Refused
from prefect_pulse.tasks import files
from prefect_pulse.tasks.sandbox.scratch import Scratch
from prefect_pulse.tasks.shelf import Shelved
from prefect_pulse.workflow.folder import digest

BEFORE = {"a.txt": "old a", "b.txt": "old b"}
PATCH = {"a.txt": b"new a", "b.txt": None, "c.txt": b"new c"}
KILLED_AT_THE_THIRD_FILE = f"""
import os, sys
from pathlib import Path
from prefect_pulse.tasks import files
sys.addaudithook(lambda event, args: event == "os.rename" and args[1].endswith("c.txt") and os.kill(os.getpid(), 9))
with files.turn_on("news") as folder:
    folder.write("Patch", {PATCH})
"""


def held(news):
    return {file.name: file.read_text() for file in news.folder.iterdir() if file.suffix not in (".json", ".md")}


def write(news, contents):
    with files.turn_on(news.id) as folder:
        return folder.write("Patch", contents)


def test_a_change_is_written_whole_and_can_be_undone_and_had_back(make, cli):
    news = make(files=BEFORE)
    (news.folder / "a.txt").chmod(0o755)

    change = write(news, PATCH)
    assert held(news) == {"a.txt": "new a", "c.txt": "new c"}
    assert os.access(news.folder / "a.txt", os.X_OK)
    assert write(news, PATCH) is None

    undo = cli("undo", change.ref).out.split()[-1]
    assert held(news) == BEFORE
    assert "nothing to undo" in cli("undo", change.ref).err
    cli("undo", undo)
    assert held(news) == {"a.txt": "new a", "c.txt": "new c"}


def test_an_undo_after_later_edits_needs_force_and_keeps_them_for_later(make, cli):
    news = make(files=BEFORE)
    change = write(news, PATCH)
    (news.folder / "c.txt").write_text("mine")

    refused = cli("undo", change.ref)
    assert (refused.code, held(news)) == (2, {"a.txt": "new a", "c.txt": "mine"})
    assert "c.txt changed after" in refused.err

    undo = cli("undo", change.ref, "--force").out.split()[-1]
    assert held(news) == BEFORE
    cli("undo", undo)
    assert held(news)["c.txt"] == "mine"


def test_a_write_that_fails_at_the_third_file_leaves_none(make):
    news = make(files=BEFORE)

    with pytest.raises(PulseError, match="Nothing was changed"):
        write(news, {"a.txt": b"new a", "c.txt": b"new c", "b.txt/under-a-file": b"x"})

    assert held(news) == BEFORE


def test_a_write_that_is_killed_at_the_third_file_leaves_none(make):
    news = make(files=BEFORE)
    killed = subprocess.run([sys.executable, "-c", KILLED_AT_THE_THIRD_FILE], cwd=news.folder)
    assert (killed.returncode, held(news)["a.txt"]) == (-signal.SIGKILL, "new a")

    with files.turn_on(news.id):
        assert held(news) == BEFORE


def test_a_patch_to_a_source_that_is_killed_halfway_is_rolled_back_there(make):
    news, source = make(), make(files=BEFORE, id="source")
    elsewhere = KILLED_AT_THE_THIRD_FILE.replace("folder.write", f"folder.at({str(source.folder)!r}).write")
    killed = subprocess.run([sys.executable, "-c", elsewhere], cwd=news.folder)
    assert (killed.returncode, held(source)["a.txt"]) == (-signal.SIGKILL, "new a")

    with files.turn_on(news.id):
        assert (held(source), held(news)) == (BEFORE, {})


@pytest.mark.parametrize("path", ["../outside.txt", "{outside}", "up/outside.txt"])
def test_nothing_is_written_when_one_path_leaves_the_folder(path, make, tmp_path):
    news, outside = make(files=BEFORE), tmp_path / "outside.txt"
    (news.folder / "up").symlink_to(tmp_path)

    with pytest.raises(Refused):
        write(news, {"a.txt": b"new a", path.format(outside=outside): b"x"})

    assert (news.folder / "a.txt").read_text() == "old a"
    assert not outside.exists()


def test_no_private_file_goes_into_a_scratch_copy_or_comes_back_from_it(make, tmp_path):
    owned = {".gitignore": "token*\nout/", ".env": "", "token": "", "crm.csv": "", "pulse/work/a.md": "", "a.txt": ""}
    news = make([{"id": "work", "run": "true", "outputs": ["out/issue.md"]}], files=owned, private=["crm.csv"])

    scratch = Scratch(news, tmp_path / "copy")
    assert {path.name for path in scratch.path.rglob("*")} == {"workflow.json", "plan.json", "soul.md", "a.txt", "out"}

    for name in ("out/issue.md", "token.new", ".cache"):
        (scratch.path / name).write_text("new")
    assert scratch.written() == {"out/issue.md": b"new"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_is_written_in_the_encoding_that_the_file_has(make, encoding):
    news = make()
    (news.folder / "soul.md").write_text("Be brief.", encoding=encoding)

    write(news, {"soul.md": "Be naïve."})

    assert (news.folder / "soul.md").read_bytes() == "Be naïve.".encode(encoding)


def test_the_owners_edit_during_a_trial_stands(make):
    news = make(files={"prompt.md": "old"})

    with files.turn_on(news.id) as folder, folder.standing_in({"prompt.md": "on trial"}):
        (news.folder / "prompt.md").write_text("mine")

    assert (news.folder / "prompt.md").read_text() == "mine"


def test_what_is_put_back_after_an_extra_run_can_be_had_again_and_a_link_stays_a_link(make, cli):
    news = make(files={"out/a.txt": "a", "real.txt": "real"})
    (news.folder / "link.txt").symlink_to("real.txt")

    with files.turn_on(news.id) as folder, folder.standing_in({}, Shelved(paths=["out", "link.txt"])):
        (news.folder / "out/notes.txt").write_text("mine")
        (news.folder / "link.txt").write_text("extra")

    assert ((news.folder / "link.txt").is_symlink(), (news.folder / "real.txt").read_text()) == (True, "real")
    assert not (news.folder / "out/notes.txt").exists()
    assert (cli("undo", "c2").code, (news.folder / "out/notes.txt").read_text()) == (0, "mine")


def test_a_shelf_shares_no_folder_with_the_earlier_versions(make, cli):
    earlier = next(text for number in count() if digest(text := f"letter {number}").startswith("c2"))
    news = make(files={"letter.txt": earlier})
    write(news, {"letter.txt": "new"})

    with files.turn_on(news.id) as folder, folder.standing_in({"other.txt": "x"}):
        pass

    assert (cli("undo", "c1").code, (news.folder / "letter.txt").read_text()) == (0, earlier)
