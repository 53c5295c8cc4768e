import os
import shutil
import signal
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

from prefect_pulse.deployments import embedded
from prefect_pulse.ledger import leases

ROOT = Path(__file__).parents[1]
SETUPTOOLS = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
FOLDERS = SETUPTOOLS["package-dir"]
SAMPLE = ROOT / "app/demo/newsletter"


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def source_files(folder):
    """Links are not followed, so the top-level folders are seen only where they stand."""
    paths = (Path(directory, name) for directory, _, names in os.walk(folder) for name in names)
    return [path.relative_to(folder) for path in paths if "__pycache__" not in path.parts]


def test_the_package_list_is_the_tree():
    found = {
        ".".join([package, *path.parent.parts])
        for package, folder in FOLDERS.items()
        for path in source_files(ROOT / folder)
        if path.suffix == ".py" and not (ROOT / folder / path).is_relative_to(SAMPLE)
    }
    assert sorted(SETUPTOOLS["packages"]) == sorted(found)


def test_each_link_in_the_package_leads_to_the_folder_that_is_installed_under_its_name():
    links = {f"prefect_pulse.{it.name}": it.resolve() for it in (ROOT / "prefect_pulse").iterdir() if it.is_symlink()}
    assert links == {name: (ROOT / folder).resolve() for name, folder in FOLDERS.items() if name != "prefect_pulse"}


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A copy of the sources as they stand, since a build leaves files behind."""
    copy = tmp_path_factory.mktemp("repository")
    for folder in FOLDERS.values():
        shutil.copytree(ROOT / folder, copy / folder, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, copy)
    run("git", "init", cwd=copy)
    run("git", "add", ".", cwd=copy)
    run("git", "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-m", "Copy", cwd=copy)
    return copy


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory, outer_environment):
    built = tmp_path_factory.mktemp("built")
    run("uv", "build", "--python", sys.executable, "--out-dir", built, cwd=repository, env=outer_environment)
    return next(built.glob("*.whl"))


@pytest.fixture(scope="module")
def git_url(repository):
    return f"git+{repository.as_uri()}"


@pytest.mark.slow
def test_the_wheel_holds_every_source_file_and_no_top_level_name_but_its_own(wheel, repository):
    with zipfile.ZipFile(wheel) as archive:
        names = {name for name in archive.namelist() if ".dist-info/" not in name}

    assert {name.split("/")[0] for name in names} == {"prefect_pulse"}
    assert names == {
        str(Path(*package.split("."), path))
        for package, folder in FOLDERS.items()
        for path in source_files(repository / folder)
    }


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git_url"])
def test_the_demo_works_when_installed_beside_a_projects_own_flows_and_tasks(
    source, request, tmp_path, home, outer_environment
):
    venv, project = tmp_path / "venv", tmp_path / "project"
    installing = {"cwd": tmp_path, "env": outer_environment}
    run("uv", "venv", "--python", sys.executable, venv, **installing)
    run("uv", "pip", "install", "--python", venv, request.getfixturevalue(source), **installing)
    for package in ("flows", "tasks"):
        (project / package).mkdir(parents=True)
        (project / package / "__init__.py").write_text(f"raise SystemExit('Pulse imported our own {package}')")
    clean = {"PATH": os.defpath, "HOME": str(tmp_path), "PULSE_HOME": str(home), "PULSE_SERVER_IDLE_SECONDS": "30"}

    try:
        summary = run(venv / "bin/pulse", "demo", "--no-serve", cwd=project, env=clean)
    finally:
        if server := leases.live(embedded.SERVER_LEASE):
            os.kill(server.pid, signal.SIGKILL)

    assert server
    assert 'is higher for Topic "testing"' in summary
    assert 'Rewired step "draft"' in summary
    assert "pulse answer d1 confirm" in summary
    assert (project / "pulse-demo/sent.mbox").exists()
