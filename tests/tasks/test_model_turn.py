"""A turn, against what pydantic-ai and the provider's own client really do."""

import json
import socket

import pytest

from prefect_pulse.errors import PulseError
from prefect_pulse.ledger import charges
from prefect_pulse.tasks.model import turn
from prefect_pulse.tasks.model.metered import Account


@pytest.fixture
def news(make, monkeypatch):
    monkeypatch.setattr(turn, "FIRST_DELAY_SECONDS", 0)
    return make()


def take(workflow):
    return turn.take_turn(turn.Turn("Be brief.", "Write the issue.", [], seconds=60), Account(workflow, None), str)


def test_the_providers_client_sends_nothing_that_the_budget_has_not_counted(news, model):
    model.will(503)

    with pytest.raises(PulseError, match="503"):
        take(news)

    assert len(model.requests) == charges.this_month(news).requests == turn.ATTEMPTS


def test_the_doctors_greeting_is_one_request_even_in_an_outage(model):
    model.will(503)

    with pytest.raises(PulseError, match="503"):
        turn.greet()

    assert len(model.requests) == 1


def test_a_request_that_never_left_the_machine_costs_nothing(news, model, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("PULSE_MODEL", "openai-chat:gpt-4o")
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{deaf.getsockname()[1]}/v1")

        with pytest.raises(PulseError, match="Connection error"):
            take(news)

    spent = charges.this_month(news)
    assert (spent.requests, spent.usd) == (turn.ATTEMPTS, 0)


@pytest.mark.parametrize(("reason", "why"), [("length", "16,000 tokens"), ("content_filter", "content filter")])
def test_half_a_reply_is_not_taken_for_the_whole(news, model, monkeypatch, reason, why):
    model.will("Dear readers, this we")
    whole = model._answer

    def cut_short(request):
        status, kind, body = whole(request)
        return status, kind, body.replace('"stop"', f'"{reason}"')

    monkeypatch.setattr(model, "_answer", cut_short)

    with pytest.raises(PulseError, match=f"cut short .*{why}"):
        take(news)


@pytest.mark.parametrize(
    ("answer", "why"),
    [
        ((400, "application/json", json.dumps({"error": {"code": "context_length_exceeded"}})), "a larger context"),
        ((400, "application/json", json.dumps({"error": {"message": "No room", "n_ctx": 2}})), r": No room \(400\)$"),
        ((200, "text/html", "<h1>Sign in to this network</h1>"), "The model's turn failed"),
        ((200, "application/json", "{}"), "The model's turn failed"),
    ],
)
def test_an_answer_that_is_no_reply_is_explained(news, model, monkeypatch, answer, why):
    monkeypatch.setattr(model, "_answer", lambda _: answer)

    with pytest.raises(PulseError, match=why):
        take(news)
