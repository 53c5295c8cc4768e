"""A command finds in the sandbox the programs that it would find outside, and nothing that lies beside them."""

import os
import shutil
import sys
import venv
from pathlib import Path

import pytest

from tests.sandboxed import needs_sandbox, python, run, sandbox_in, write

pytestmark = [needs_sandbox, pytest.mark.slow]
SITE = f"lib/python3.{sys.version_info.minor}/site-packages"
WHICH = "import library; print(library.NAME)"
TOOL = "import sys\nfrom library import main\nsys.exit(main())\n"


@pytest.fixture
def owner(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "owner"))
    return tmp_path / "owner"


@pytest.fixture
def box(tmp_path, owner):
    return sandbox_in(tmp_path, owner / "projects/job")


def install(folder, name):
    write(folder / SITE / "library.py", f"NAME = {name!r}\ndef main(): print(NAME)")


def make_venv(folder, name):
    venv.create(folder, symlinks=True)
    install(folder, name)
    return folder


def put_first(monkeypatch, folder):
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")


def test_the_folders_venv_is_used_without_its_pip_settings(box):
    write(make_venv(box.origin / ".venv", "own") / "pip.conf", "index-url = https://me:hush@index.test")

    assert run(box, f"cat .venv/pip.conf; {python(WHICH)}").lines == ["own"]
    assert [path for path in box.copy.rglob("*") if not path.is_dir()] == []


def test_an_editable_install_leads_to_the_copy(box):
    write(make_venv(box.origin / "venv", "own") / SITE / "job.pth", str(box.origin / "src"))
    write(box.origin / "src/job.py", "print('real')")
    write(box.copy / "src/job.py", "print('patched')")

    assert run(box, python("import job")).lines == ["patched"]


def test_a_venv_may_be_a_link_to_elsewhere(box, owner):
    (box.origin / ".venv").symlink_to(make_venv(owner / ".virtualenvs/job", "linked"))

    assert run(box, python(WHICH)).lines == ["linked"]


def test_a_venv_that_is_a_link_to_a_folder_above_shows_nothing_of_it(box):
    beside = write(box.origin.parent / "beside.txt", "hush")
    (box.origin / "venv").symlink_to("..")

    assert run(box, f"cat {beside} venv/beside.txt 2>/dev/null; echo ran").lines == ["ran"]


@pytest.mark.parametrize(
    "command",
    [python(WHICH, "../env/bin/python"), f'"$HOME/projects/env/bin/python" -c "{WHICH}"', "./job.py", "sh job.sh"],
)
def test_an_interpreter_that_the_step_names_comes_without_its_project(box, command):
    project = box.origin.parent
    env = make_venv(project / "env", "named")
    write(project / "passwords.txt", "hush")
    for folder in (box.origin, box.copy):
        write(folder / "job.py", f"#!{env}/bin/python\n{WHICH}", 0o755)
        write(folder / "job.sh", f". ../env/bin/activate\n{python(WHICH)}")

    assert run(box, f"{command}; ls ..").lines == ["named", "env", "job"]


def test_what_a_patch_names_is_not_mounted(box, owner):
    env = make_venv(owner / "other/env", "other")
    write(box.copy / "job.sh", f"#!/bin/sh\n{python(WHICH, env / 'bin/python')}", 0o755)

    assert run(box, "./job.sh").trouble == "exited with code 127"


def test_a_script_of_the_owners_is_not_mounted_for_being_named(box, owner, monkeypatch):
    script = write(owner / "bin/notify", "#!/bin/sh\necho token-hush", 0o755)
    put_first(monkeypatch, script.parent)

    assert "hush" not in run(box, f"notify; cat {script}").output


def test_a_shim_gives_the_version_that_it_picks_for_the_folder(box, owner, monkeypatch):
    make_venv(owner / ".pyenv/versions/picked", "picked")
    write(box.origin / ".python-version", "picked")
    shim = f'#!/bin/sh\nexec {owner}/.pyenv/versions/$(cat .python-version)/bin/python3 "$@"'
    put_first(monkeypatch, write(owner / ".pyenv/shims/python3", shim, 0o755).parent)

    assert run(box, python(WHICH)).lines == ["picked"]


def test_what_pip_installed_for_the_user_is_found(box, owner, monkeypatch):
    install(owner / ".local", "user")
    write(owner / ".local/share/keyrings/login", "hush")
    write(owner / ".local/bin/tool", f"#!{Path(sys.executable).resolve()}\n{TOOL}", 0o755)
    put_first(monkeypatch, owner / ".local/bin")

    assert run(box, "tool; ls ~/.local").lines == ["user", "bin", "lib"]


def test_a_tool_with_an_environment_of_its_own_is_found_through_its_link(box, owner, monkeypatch):
    env = make_venv(owner / ".local/share/pipx/venvs/tool", "pipx")
    (owner / ".local/bin").mkdir()
    (owner / ".local/bin/tool").symlink_to(write(env / "bin/tool", f"#!{env}/bin/python\n{TOOL}", 0o755))
    put_first(monkeypatch, owner / ".local/bin")

    assert run(box, "tool").lines == ["pipx"]


def test_node_comes_with_its_global_modules_and_without_its_npmrc(box, owner, monkeypatch):
    root = owner / ".nvm/versions/node/v24"
    for name in ("include/node/node.h", "lib/node_modules/left/index.js", "etc/npmrc", "bin/npx"):
        write(root / name, "")
    shutil.copy("/bin/sh", root / "bin/node")
    put_first(monkeypatch, root / "bin")

    assert run(box, f"node -c 'command -v node; ls {root}'").lines == [f"{root}/bin/node", "bin", "include", "lib"]


@pytest.mark.skipif(not shutil.which("uv"), reason="uv is not installed")
def test_uv_run_uses_the_environment_as_it_is(box):
    make_venv(box.origin / ".venv", "synced")
    write(box.copy / "pyproject.toml", '[project]\nname = "job"\nversion = "1"\ndependencies = ["library"]')

    ran = run(box, f"uv run -q {python(WHICH)}")

    assert (ran.trouble, ran.lines) == (None, ["synced"])


def test_poetry_is_asked_outside_where_its_environment_is(box, owner, monkeypatch):
    env, tool = make_venv(owner / ".cache/pypoetry/job", "poetry's"), make_venv(owner / "poetry", "tool")
    script = f'#!/bin/sh\n[ $1 = env ] && echo {env} && exit\nshift; PATH=$VIRTUAL_ENV/bin exec "$@"'
    put_first(monkeypatch, write(tool / "bin/poetry", script, 0o755).parent)

    assert run(box, f"poetry run {python(WHICH)}").lines == ["poetry's"]


def test_a_file_that_is_only_called_poetry_is_not_run_outside(box, tmp_path):
    impostor = write(box.copy / "poetry", f"#!/bin/sh\ntouch {tmp_path}/ran", 0o755)

    run(box, f"{impostor} run true")

    assert not (tmp_path / "ran").exists()


def test_pulses_own_python_is_the_last_resort(box, monkeypatch, tmp_path):
    (tmp_path / "bwrap").symlink_to(shutil.which("bwrap"))
    monkeypatch.setenv("PATH", str(tmp_path))

    assert run(box, python("import sys, psutil; print(sys.prefix)")).lines == [sys.prefix]
