import json

import pytest

from prefect_pulse.workflow.plan import Step
from prefect_pulse.workflow.suggestions import suggest_for
from tests.cli.dialogue import converse

SEND = """\
import os, smtplib
FEED = "https://planet.example.org/rss"
smtplib.SMTP(os.environ["SMTP_URL"], os.getenv("SMTP_PORT"))
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "My News").mkdir()
    (tmp_path / "My News/send.py").write_text(SEND)
    return tmp_path / "My News"


def step_in(folder):
    return json.loads((folder / "plan.json").read_text())["steps"][0]


def test_a_new_workflow_checks_clean_and_starts_with_the_goal_of_succeeding(cli, folder):
    flags = ["--effects", "outward", "--secret", "SMTP_URL", "--host", "smtp.example.org", "--output", "out/sent.txt"]
    assert cli("init", folder, "--command", "python send.py", *flags).code == 0

    assert step_in(folder) == {
        "id": "send",
        "run": "python send.py",
        "effects": "outward",
        "secrets": ["SMTP_URL"],
        "hosts": ["smtp.example.org"],
        "outputs": ["out/sent.txt"],
    }
    assert cli("check", "my-news", "--json").json["problems"] == []
    assert cli("status", "my-news", "--json").json["goal"]["metric"] == "success_rate"


def test_outside_a_terminal_effects_and_hosts_are_suggested_and_never_assumed(cli, folder):
    said = cli("init", folder, "--command", "python send.py").out

    assert step_in(folder) == {"id": "send", "run": "python send.py"}
    assert 'They may be "outward", since its code has "smtplib"' in said
    assert "It reads SMTP_PORT and SMTP_URL" in said
    assert "It names planet.example.org" in said


def test_a_dot_env_file_is_used_and_the_step_gets_only_what_it_reads(cli, folder):
    (folder / ".env").write_text("SMTP_URL=smtp://me:hunter22@mail\nOTHER_KEY=unrelated\n")
    reply = cli("init", folder, "--command", "python send.py")

    assert step_in(folder)["secrets"] == ["SMTP_URL"]
    assert json.loads((folder / "workflow.json").read_text())["env_file"] == ".env"
    assert "hunter22" not in reply.out + (folder / "plan.json").read_text() + (folder / "workflow.json").read_text()


def test_the_dialogue_offers_its_suggestions_as_defaults(cli, monkeypatch, folder):
    converse(cli, monkeypatch, ["init", folder, "--command", "python send.py"], ["maybe", "Outward", "", "-"])

    step = step_in(folder)
    assert (step["effects"], step["secrets"], step.get("hosts")) == ("outward", ["SMTP_PORT", "SMTP_URL"], None)


def test_a_credential_in_the_command_is_neither_written_nor_repeated(cli, folder):
    reply = cli("init", folder, "--command", "psql postgres://me:hunter22@db/app")

    assert (reply.code, "--secret NAME" in reply.err, "hunter22" in reply.err) == (2, True, False)
    assert [path.name for path in folder.iterdir()] == ["send.py"]


def test_an_existing_workflow_is_left_alone(cli, folder):
    cli("init", folder, "--command", "python send.py")
    reply = cli("init", folder, "--command", "true")

    assert (reply.code, "exists already" in reply.err, step_in(folder)["run"]) == (2, True, "python send.py")


def test_an_existing_soul_is_kept_and_a_missing_script_is_pointed_out(cli, folder):
    (folder / "soul.md").write_text("# Objective\nMore readers\n")

    assert "runs sned.py, which does not exist" in cli("init", folder, "--command", "python sned.py").out
    assert (folder / "soul.md").read_text() == "# Objective\nMore readers\n"


def test_folders_of_one_name_get_different_ids(cli, tmp_path):
    for parent in ("a", "b"):
        cli("init", tmp_path / parent / "job", "--command", "true")

    assert [workflow["id"] for workflow in cli("status", "--json").json] == ["job", "job-2"]


@pytest.mark.parametrize(
    ("name", "code", "secrets"),
    [
        ("job.sh", 'curl "https://api.example.org/?KEY=$KEY"', ["KEY"]),
        ("job.sh", 'TOKEN="${TOKEN:?}"; OUT=out; echo $TOKEN > $OUT/$HOME', ["TOKEN"]),
        ("job.sh", "MY_TOKEN=1\nfor FILE in *; do echo $FILE $TOKEN; done", ["TOKEN"]),
        ("job.py", 'os.environ["MODE"] = "fast"\nos.environ["DEBUG"] == os.environ.get("DSN")', ["DEBUG", "DSN"]),
        ("job.js", "process.env.API_KEY + process.env['REGION']", ["API_KEY", "REGION"]),
    ],
)
def test_only_variables_that_come_from_outside_are_suggested(tmp_path, name, code, secrets):
    (tmp_path / name).write_text(code)
    assert suggest_for(Step(id="job", run=f"./{name}"), tmp_path).secrets == secrets
