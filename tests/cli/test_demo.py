import mailbox

import pytest

from prefect_pulse.app.demo import sample
from prefect_pulse.ledger import workflows


@pytest.fixture
def demo(pulse, tmp_path):
    reply = pulse("demo", tmp_path / "demo", "--no-serve")
    assert reply.code == 0, reply.out + reply.err
    return reply


def needs_of_draft():
    return workflows.open_by_id("demo").plan.step("draft").needs


def test_with_no_model_the_summary_has_a_real_breakdown_and_a_question_that_can_be_answered(demo, pulse, tmp_path):
    for text in ("Did for you", "Needs you", "Challenges", "Next Pulse", "history is made up"):
        assert text in demo.out
    assert 'is higher for Topic "testing"' in demo.out
    assert "Effect on signups: worked." in demo.out
    assert "| testing |" in (tmp_path / "demo/pulse/work/breakdowns/signups.md").read_text()

    [question] = pulse("status", "demo", "--json").json["needs_you"]
    assert f"pulse answer {question['id']} confirm" in demo.out
    assert pulse("answer", question["id"], "confirm").code == 0
    status = pulse("status", "demo", "--json").json
    assert (status["needs_you"], [rule["confirmed"] for rule in status["rules"]]) == ([], [True] * 3)


def test_the_rewired_need_makes_the_next_run_work_and_can_be_undone(demo, pulse, tmp_path):
    assert needs_of_draft() == ["out/articles.json"]
    (tmp_path / "demo/out/items.json").unlink()
    assert pulse("run", "demo", "--json").json["status"] == "ok"

    change = demo.out.partition("pulse undo ")[2].split()[0]
    assert pulse("undo", change).code == 0
    assert needs_of_draft() == ["out/items.json"]
    assert pulse("check", "demo").code == 1


def test_a_second_demo_in_the_same_folder_runs_again_and_repeats_no_question(demo, pulse, tmp_path):
    assert pulse("demo", tmp_path / "demo", "--no-serve").code == 0

    [status] = pulse("status", "--json").json
    assert (len(status["needs_you"]), len(mailbox.mbox(tmp_path / "demo/sent.mbox"))) == (1, 2)


def test_a_demo_in_a_second_folder_of_the_same_name_is_a_workflow_of_its_own(pulse, tmp_path):
    sample.set_up(tmp_path / "first/demo")
    reply = pulse("demo", tmp_path / "second/demo", "--no-serve")

    assert (reply.code, 'Rewired step "draft"' in reply.out) == (0, True)
    assert {it["id"]: len(it["needs_you"]) for it in pulse("status", "--json").json} == {"demo": 0, "demo-2": 1}


def test_a_folder_with_other_files_is_left_alone(cli, tmp_path):
    (tmp_path / "mine.txt").touch()
    reply = cli("demo", tmp_path, "--no-serve")

    assert (reply.code, "is not empty" in reply.err) == (2, True)
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]
