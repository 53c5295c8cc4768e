import shutil

from prefect_pulse.ledger import outbox


def test_with_no_workflow_the_list_says_how_to_begin(cli):
    assert ("pulse init" in cli("status").out, cli("status", "--json").json) == (True, [])


def test_a_workflow_that_cannot_be_read_is_listed_and_hides_no_other(cli, make):
    shutil.rmtree(make(id="gone").folder)
    (make(id="torn").folder / "plan.json").write_text("{")
    outbox.raise_alarm(make().id, "backup", "The backup failed.")

    said, listed = " ".join(cli("status").out.split()), cli("status", "--json").json

    assert [it for it in ("The backup failed.", "pulse forget gone", "plan.json line 1") if it not in said] == []
    assert {it["id"]: "error" in it for it in listed} == {"news": False, "gone": True, "torn": True}
