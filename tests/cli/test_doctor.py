import sys

import pytest

from prefect_pulse.ledger import database, outbox
from prefect_pulse.tasks.sandbox.isolation import why_unavailable
from tests.sandboxed import lack_libseccomp, needs_sandbox


def failed(reply):
    return {check["name"]: check["text"] for check in reply.json if not check["ok"]}


def test_what_is_not_set_up_is_said_and_is_no_failure(make, pulse, shared_server):
    make()

    reply = pulse("doctor")

    said = " ".join(reply.out.split())
    assert reply.code == 0
    for part in ("1 workflow", "pulse serve is not running", "Set PULSE_MODEL", "No notifier", "files are in order"):
        assert part in said
    assert shared_server[1] not in said


@needs_sandbox
def test_a_sandbox_that_starts_is_said_to(pulse):
    said = {"name": "Sandbox", "ok": True, "text": "bubblewrap starts, so repairs can be proven."}

    assert said in pulse("doctor", "--json").json


@needs_sandbox
def test_a_sandbox_in_which_nothing_can_be_traced_comes_with_the_remedy(pulse, monkeypatch):
    lack_libseccomp(monkeypatch)

    assert "every repair will ask first. Install libseccomp" in " ".join(pulse("doctor").out.split())


@pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap is for Linux")
def test_having_no_sandbox_is_no_failure_and_comes_with_the_way_to_get_one(pulse, monkeypatch, tmp_path, request):
    monkeypatch.setenv("PATH", str(tmp_path))
    why_unavailable.cache_clear()
    request.addfinalizer(why_unavailable.cache_clear)

    reply = pulse("doctor")

    said = " ".join(reply.out.split())
    assert reply.code == 0
    assert "ok Sandbox: There is none, so repairs will be untested decisions." in said
    assert "apt install bubblewrap" in said


def test_a_ledger_that_cannot_be_opened_is_the_one_failure(pulse, home):
    home.mkdir(exist_ok=True)
    database.ledger_file().write_text("Not a database. " * 100)

    [check] = pulse("doctor", "--json").json

    assert (check["name"], check["ok"], "is damaged" in check["text"]) == ("Ledger", False, True)


def test_the_model_is_sent_one_request(pulse, model):
    model.will("ok")

    reply = pulse("doctor", "--json")

    assert {"name": "Model", "ok": True, "text": "openai-chat:scripted answers."} in reply.json
    assert (reply.code, len(model.requests)) == (0, 1)


def test_a_model_that_refuses_its_key_fails_without_showing_the_key(pulse, model):
    model.will(401)

    reply = pulse("doctor", "--json")

    assert (reply.code, list(failed(reply))) == (1, ["Model"])
    assert model.key not in reply.out + reply.err


def test_each_workflow_is_judged_by_itself(make, pulse):
    (make(id="broken").folder / "plan.json").write_text("{")
    outbox.raise_alarm(make(id="alarmed").id, "backup", "The backup failed.")
    make(id="sound")

    reply = pulse("doctor", "--json")

    assert (reply.code, list(failed(reply))) == (1, ["Workflow broken", "Workflow alarmed"])
    assert "plan.json" in failed(reply)["Workflow broken"]
    assert failed(reply)["Workflow alarmed"] == "The backup failed."
