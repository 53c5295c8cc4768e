import pytest

from prefect_pulse.errors import Refused
from prefect_pulse.policy.actions import MarkReviewed, RunSteps, SetRule
from prefect_pulse.policy.permissions import why_ask
from prefect_pulse.workflow.pulse_block import STOPS, Autonomy

STEPS = [
    {"id": "none", "run": "true", "effects": "none", "params": {"topic": "a"}},
    {"id": "outward", "run": "true", "effects": "outward"},
    {"id": "spend", "run": "true", "effects": "spend"},
    {"id": "undeclared", "run": "true"},
    {"id": "posts-by-mcp", "prompt": "p.md", "effects": "none", "mcp_servers": ["poster"]},
]
ALLOWED = {"ask": [], "run": ["none"], "edit": ["none"], "full": ["none", "outward", "posts-by-mcp"]}


@pytest.mark.parametrize("stop", STOPS)
def test_each_stop_allows_its_steps_and_no_other(make, stop):
    servers = {"poster": {"command": "true", "effects": "outward"}}
    news = make(STEPS, mcp_servers=servers, pulse={"autonomy": Autonomy.at(stop).model_dump()})

    def allowed(drift_due):
        runs = (RunSteps(steps=[step["id"]], purpose="extra") for step in STEPS)
        return [run.steps[0] for run in runs if not why_ask(run, news, drift_due)]

    assert (allowed(drift_due=False), allowed(drift_due=True)) == (ALLOWED[stop], [])
    assert why_ask(SetRule(rule="Any", how="remove"), news, False)
    assert why_ask(MarkReviewed(step="none"), news, False)


def test_a_parameter_that_no_step_declares_is_refused(make):
    with pytest.raises(Refused, match='has a parameter "PATH"'):
        why_ask(RunSteps(steps=["none"], purpose="extra", params={"PATH": "."}), make(STEPS), False)


@pytest.mark.parametrize(
    ("levels", "stop"), [({}, "run"), ({"outward": "auto"}, "run"), ({"run": "ask", "change": "auto"}, "ask")]
)
def test_for_another_mix_the_slider_rests_on_the_highest_stop_that_is_wholly_automatic(levels, stop):
    assert Autonomy(**levels).stop == stop
