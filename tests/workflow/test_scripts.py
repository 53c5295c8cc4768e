import pytest

from prefect_pulse.workflow.plan import Step
from prefect_pulse.workflow.scripts import code_files, entry_files


@pytest.mark.parametrize(
    ("command", "scripts"),
    [
        ("python -u steps/a.py --out b.py", ["steps/a.py"]),
        ("MODE=1 uv run python 'my steps/a.py' 2>&1 | tee log", ["my steps/a.py"]),
        ("./go && node b.js; bash c.sh", ["go", "b.js", "c.sh"]),
        ("cd steps && python a.py", ["steps/a.py"]),
        ("(cd steps && python a.py); python b.py", ["steps/a.py", "b.py"]),
        ("python a.py \\\n  c.py\npython b.py", ["a.py", "b.py"]),
        ("cat <<END\nout/not-a-script\nEND", []),
        ("python -c 'import a.py'", []),
        ("python $HOME/a.py", []),
        ("python 'a.py", []),
    ],
)
def test_the_scripts_of_a_command_are_read_from_its_text(command, scripts, tmp_path):
    assert entry_files(Step(id="work", run=command), tmp_path) == scripts


def test_a_steps_code_includes_the_folders_modules_that_it_imports(make):
    files = {"steps/a.py": "import os, b\nfrom lib import c", "steps/b.py": "import a", "lib/c.py": "", "other.py": ""}
    news = make([{"id": "work", "run": "python -m steps.a", "checks": ["python gone.py"]}], files=files)

    assert sorted(code_files(news.plan.steps[0], news.folder)) == ["lib/c.py", "steps/a.py", "steps/b.py"]
