import shutil
import subprocess

import pytest

from prefect_pulse.errors import InputError, Refused
from prefect_pulse.workflow.folder import OWNER_FILES
from prefect_pulse.workflow.privacy import Privacy


def public(workflow):
    return {str(file.relative_to(workflow.folder)) for file in Privacy(workflow).public_files()} - set(OWNER_FILES)


def test_dot_files_globs_and_the_env_file_are_private_even_when_declared(make):
    hidden = [".env", "a/.cache/x", "keys.txt", "crm/people.csv", "a/b.pem"]
    step = {"id": "work", "run": "true", "needs": hidden}
    news = make([step], files=dict.fromkeys([*hidden, "a/b.md"], ""), private=["crm/", "*.pem"], env_file="keys.txt")

    assert public(news) == {"a/b.md"}
    for name in hidden:
        with pytest.raises(Refused, match="is private"):
            Privacy(news).readable(name)


def test_what_git_ignores_is_private_unless_a_step_declares_it(make):
    step = {"id": "work", "run": "python out/run.py", "outputs": ["out/issue.md"]}
    names = ["out/issue.md", "out/run.py", "out/token", "pulse/work/a.md"]
    news = make([step], files=dict.fromkeys(names, "") | {".gitignore": "out/\npulse/\n*.json"})

    assert public(news) == {"out/issue.md", "out/run.py", "pulse/work/a.md"}
    assert Privacy(news).readable("plan.json") == news.folder / "plan.json"


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_nested_and_parent_ignore_files_are_read_as_git_reads_them(make, tmp_path):
    ignores = {
        ".gitignore": "*.log\nvault/\ndata/*\n!data/keep.csv\ndeep/**\n!deep/keep.csv\n/top.txt\n!\nodd\\\n",
        "a/.gitignore": "!wanted.log\nlocal.txt",
        "vault/.gitignore": "!token",
    }
    names = ["x.log", "a/wanted.log", "a/local.txt", "local.txt", "vault/token", "top.txt", "a/top.txt", "id.key"]
    names += ["data/keep.csv", "data/raw.csv", "deep/keep.csv", "deep/raw.csv", "mine.txt", "excluded.txt"]
    news = make(files=dict.fromkeys(names, "") | ignores)
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    (tmp_path / ".gitignore").write_text("*.key\n/news/mine.txt")
    (tmp_path / ".git/info").mkdir(exist_ok=True)
    (tmp_path / ".git/info/exclude").write_text("excluded.txt")

    ignored = subprocess.run(["git", "check-ignore", *names], cwd=news.folder, capture_output=True, text=True).stdout

    assert {name for name in names if Privacy(news).is_private(news.folder / name)} == set(ignored.split())
    assert public(news) == {"a/wanted.log", "local.txt", "a/top.txt", "data/keep.csv", "deep/keep.csv"}


def test_a_repository_that_ignores_the_whole_workflow_does_not_make_it_all_private(make, tmp_path):
    (tmp_path / ".git").mkdir()
    (tmp_path / ".gitignore").write_text("news/\n*.key")

    assert public(make(files={"notes.md": "", "id.key": ""})) == {"notes.md"}


@pytest.mark.parametrize("path", ["../outside.txt", "{outside}", "link", "up/outside.txt", "alias", "a\0b", "a" * 300])
def test_a_path_that_leaves_the_folder_or_leads_to_a_private_file_is_refused(path, make, tmp_path):
    news, outside = make(files={".env": ""}), tmp_path / "outside.txt"
    outside.write_text("")
    for name, target in {"link": outside, "up": tmp_path, "alias": ".env"}.items():
        (news.folder / name).symlink_to(target)

    with pytest.raises(Refused):
        Privacy(news).readable(path.format(outside=outside))
    assert public(news) == set()


def test_a_private_glob_that_is_no_pattern_is_an_error(make):
    with pytest.raises(InputError, match="is not a pattern"):
        Privacy(make(private=["keys\\"]))
