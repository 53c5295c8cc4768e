import multiprocessing

import pytest
from sqlmodel import select

from prefect_pulse.blocks.model import PulseModel
from prefect_pulse.ledger import charges, outbox, workflows
from prefect_pulse.ledger.database import reading
from prefect_pulse.ledger.tables import Charge, Notice
from prefect_pulse.policy.budget import OverBudget
from prefect_pulse.tasks.model import turn
from prefect_pulse.tasks.model.metered import MAX_OUTPUT_TOKENS, Account
from tests.scripted_model import call, finish

PRICED = "openai-chat:gpt-4o"
UNCONFIRMED = "## Rules\n- Be brief."


def loop():
    return [call("list_files")]


def goal_work(status):
    return status["last_pass"]["modules"][1]


def test_a_refused_key_gets_one_try_and_one_notice_and_the_rest_still_runs(make, pulse, model):
    news = make(soul=UNCONFIRMED)
    pulse("run", news.id)
    model.will(401)

    reply = pulse("now", news.id, "--json")

    assert len(model.requests) == 1
    assert [it["status"] for it in reply.json["last_pass"]["modules"]] == [
        "completed",
        "incomplete",
        "completed",
        "skipped",
    ]
    assert len(reply.json["needs_you"]) == 1
    assert "refused the key" in reply.json["alarms"][0]
    assert model.key not in reply.out
    pulse("now", news.id)
    with reading() as session:
        assert len(session.exec(select(Notice).where(Notice.key == "model")).all()) == 1
    model.will([finish()])
    assert pulse("now", news.id, "--json").json["alarms"] == []


def test_a_rate_limit_and_an_outage_are_retried(make, pulse, model):
    model.will(429, 503, [finish()])

    status = pulse("now", make().id, "--json").json

    assert (goal_work(status)["status"], status["last_pass"]["model_requests"]) == ("completed", 3)


def test_an_outage_that_lasts_leaves_the_news_for_next_time(make, pulse, model):
    news = make()
    model.will(500)

    reply = pulse("now", news.id, "--json")

    assert (goal_work(reply.json)["status"], len(model.requests)) == ("incomplete", turn.ATTEMPTS)
    assert model.key not in reply.out
    assert outbox.alarms(news.id) == []


@pytest.mark.parametrize("name", ["test", "gpt-4o", "nobody:model", "pulse-model/absent"])
def test_a_model_that_cannot_be_used_is_named_as_the_cause(make, pulse, monkeypatch, name):
    monkeypatch.setenv("PULSE_MODEL", name)

    assert f'PULSE_MODEL is "{name}"' in pulse("now", make().id, "--json").json["alarms"][0]


def test_the_model_can_be_a_prefect_block(make, pulse, model, monkeypatch):
    PulseModel(model="openai-chat:scripted", api_key=model.key, base_url=model.url).save("mine", overwrite=True)
    monkeypatch.setenv("PULSE_MODEL", "pulse-model/mine")
    monkeypatch.delenv("OPENAI_API_KEY")
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:9")

    assert goal_work(pulse("now", make().id, "--json").json)["status"] == "completed"


@pytest.mark.parametrize(
    ("cap", "most"),
    [("per_pass_requests", 3), ("per_month_requests", 3), ("per_pass_tokens", 70_000), ("per_month_tokens", 70_000)],
)
def test_a_model_with_no_known_price_is_capped_in_tokens_and_requests(make, pulse, model, cap, most):
    news = make(pulse={"budget": {cap: most}})
    model.will(loop)
    model.output_tokens = MAX_OUTPUT_TOKENS

    status = pulse("now", news.id, "--json").json

    spent = charges.this_month(news)
    assert 0 < (spent.unpriced_tokens if "tokens" in cap else len(model.requests)) <= most
    assert (status["last_pass"]["status"], cap in goal_work(status)["reason"]) == ("partial", True)


def loop_on_tools(workflow_id):
    endless = turn.Turn("Loop.", "Loop.", [list_files], seconds=60)
    with pytest.raises(OverBudget):
        turn.take_turn(endless, Account(workflows.open_by_id(workflow_id), pass_id=None), str)


def list_files() -> str:
    """Lists nothing."""
    return "No files."


@pytest.mark.slow
def test_a_model_that_loops_in_two_processes_never_passes_the_cap(make, pulse, model, monkeypatch, pytestconfig):
    monkeypatch.setenv("PULSE_MODEL", PRICED)
    monkeypatch.setenv("PYTHONPATH", str(pytestconfig.rootpath))
    news = make(metrics=[{"id": "signups"}], pulse={"budget": {"per_pass_usd": 5, "per_month_usd": 1.5}})
    model.output_tokens = MAX_OUTPUT_TOKENS
    other = multiprocessing.get_context("spawn").Process(target=loop_on_tools, args=(news.id,))
    both_in_flight = multiprocessing.Barrier(2)

    def work_while_the_other_starts():
        other.start()
        both_in_flight.wait(60)
        return [call("write_work", path="pulse/work/a.md", content="Kept.")]

    model.will(work_while_the_other_starts, lambda: [both_in_flight.wait(60), loop()][1], loop)
    status = pulse("now", news.id, "--json").json
    other.join()

    billed = sum(len(body) // 4 * 2.5e-6 + MAX_OUTPUT_TOKENS * 10e-6 for body in model.requests)
    assert 1.2 < billed <= 1.5
    assert charges.this_month(news).usd == pytest.approx(billed)
    assert (other.exitcode, status["last_pass"]["status"]) == (0, "partial")
    assert (news.folder / "pulse/work/a.md").read_text() == "Kept."


def test_upkeep_may_use_at_most_half(make):
    news = make(pulse={"budget": {"per_pass_usd": 10, "per_month_usd": 10}})

    def reserve(usd, upkeep):
        charges.reserve(news, Charge(workflow_id=news.id, capped=True, upkeep=upkeep, tokens=1, usd=usd))

    reserve(5, upkeep=True)
    with pytest.raises(OverBudget, match="upkeep's half"):
        reserve(0.01, upkeep=True)
    reserve(5, upkeep=False)
    with pytest.raises(OverBudget, match="per_month_usd"):
        reserve(0.01, upkeep=False)
