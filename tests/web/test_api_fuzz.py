"""Schemathesis makes up requests from the OpenAPI document, and sends them to the server of this test."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from prefect_pulse.app import background
from prefect_pulse.app.web import credentials
from prefect_pulse.policy.actions import RunSteps
from tests.web.api_ledger import SEND, WORK, ask, repair_in_force

pytestmark = pytest.mark.slow

REAL = {
    "workflow_id": ["news"],
    "metric_id": ["signups", "visits"],
    "decision_id": ["d1", "d2", "d3"],
    "repair_id": ["f1"],
    "change_id": ["c1"],
    "step": ["send"],
    "module": ["technical"],
    "run": ["p1"],
    "option": ["approve", "reject"],
}


def with_real_names(case, data):
    """Otherwise nearly every request would end at a 404."""
    for values in (case.path_parameters, case.query, case.body):
        for name in sorted(REAL.keys() & values) if isinstance(values, dict) else ():
            values[name] = data.draw(st.sampled_from([*REAL[name] * 6, values[name]]))
    return case


def test_no_request_gets_a_server_error_and_each_operation_succeeds_as_documented(site, make, pulse):
    import schemathesis
    from schemathesis.checks import not_a_server_error
    from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

    metrics = [{"id": "signups", "target": 100}, {"id": "visits", "kind": "level", "role": "supporting"}]
    news = make([SEND, WORK], files={"issue.md": "Hello.\n", "work.sh": "exit 1\n"}, metrics=metrics)
    pulse("autonomy", "news", "ask")
    pulse("now", "news")
    repair_in_force(news, "work", "work.sh", "exit 1", "exit 0")
    for title in ("One?", "Two?", "Three?"):
        ask(news, RunSteps(steps=["send"], purpose="extra"), title)
    schema = schemathesis.openapi.from_dict(site.owner.get("/api/openapi.json").json())
    token = {"Authorization": f"Bearer {credentials.token('owner')}"}

    def statuses(operation):
        seen = set()

        @settings(derandomize=True, deadline=None, database=None, max_examples=30, suppress_health_check=HealthCheck)
        @given(st.one_of(*(operation.as_strategy(generation_mode=it) for it in schemathesis.GenerationMode)), st.data())
        def send(case, data):
            response = with_real_names(case, data).call(site.shared_url, headers=token)
            seen.add(response.status_code)
            case.validate_response(response, [not_a_server_error, status_code_conformance, response_schema_conformance])

        send()
        return seen

    # Writes first, so that the reads meet what they stored.
    operations = sorted((it.ok() for it in schema.get_all_operations()), key=lambda it: it.method == "get")
    never_worked = []
    for operation in operations:
        background.finish()
        never_worked += [operation.label] * (min(statuses(operation)) >= 300)

    assert never_worked == []
