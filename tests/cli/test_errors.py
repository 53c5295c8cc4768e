import shlex

import pytest

from prefect_pulse.app.cli.main import COMMANDS


@pytest.mark.parametrize("command", ["", *COMMANDS, "metric import", "metric add", "metric show"])
def test_every_command_has_help(cli, command):
    reply = cli(*command.split(), "--help")

    assert reply.code == 0
    assert f"Usage: pulse {command}" in reply.out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("chekc news", 'Did you mean "check"?'),
        ("check", "DIR"),
        ("check news --verbose", "--verbose"),
        ("check nwes", 'Did you mean "news"?'),
        ("check .", "pulse init"),
        ("init news/plan.json --command true", "is a file"),
        ("init other --command ' '", "Give the --command"),
        ("init other --command true --output ../out.txt", "inside the workflow folder"),
        ("init other --command true --secret KEY=value", "not its value"),
        ("demo news/plan.json --no-serve", "Name a new folder"),
        ("run news --step wrok", 'Did you mean "work"?'),
        ("run news --route daily", 'no route "daily"'),
        ("run news --param topic", "NAME=VALUE"),
        ("record news work --exit zero", "zero"),
        ("record news work --exit 0 --log absent.log", "absent.log"),
        ("now news --module gaol-work", "goal-work"),
        ("answer d9 approve", 'no decision "d9"'),
        ("undo yesterday", 'no change "yesterday"'),
        ("autonomy news most", "full"),
        ("schema soul", "plan"),
        ("metric show news visits", 'no metric "visits"'),
        ("metric import news visits absent.csv", "no such file"),
        ("metric import news visits news/plan.json", "plan.json"),
    ],
)
def test_a_mistake_exits_2_with_a_message_and_no_output(cli, make, monkeypatch, line, message):
    monkeypatch.chdir(make().folder.parent)
    reply = cli(*shlex.split(line))

    assert (reply.code, reply.out) == (2, "")
    assert message in reply.err


@pytest.mark.parametrize("command", ["check", "goals", "autonomy", "status", "run", "now", "notes"])
def test_a_broken_file_stops_every_command_with_its_line(cli, make, command):
    (make().folder / "workflow.json").write_text('{\n"id": "news",,\n}')
    reply = cli(command, "news")

    assert (reply.code, "workflow.json line 2" in reply.err) == (2, True)


def test_a_failed_run_exits_1(pulse, make):
    make([{"id": "work", "run": "exit 3"}])

    assert pulse("run", "news").code == 1


def test_the_installed_command_passes_on_its_exit_code_with_no_traceback(spawn):
    process = spawn("check", "nowhere")
    output, _ = process.communicate()

    assert (process.returncode, len(output.splitlines())) == (2, 1)


def test_escape_codes_in_an_owners_file_do_not_reach_the_terminal(cli, make):
    make(soul="## Goals\n- Grow \x1b[2Jfast\n")

    assert "  - Grow fast\n" in cli("goals", "news").out
