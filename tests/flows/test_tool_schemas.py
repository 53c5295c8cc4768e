import json
import re

import pytest
from pydantic import ValidationError

from prefect_pulse.flows.architecture import tools as architecture
from prefect_pulse.flows.goal_work.tools import tools_for
from prefect_pulse.flows.plan_drift import tools as plan_drift
from prefect_pulse.flows.technical import tools as technical
from prefect_pulse.flows.tools import records, schema


def test_no_schema_has_a_bound_that_llama_cpp_cannot_make_a_grammar_of(make):
    workflow = make(soul="## Rules\n- Be brief.", mcp_servers={"crm": {"command": "true"}})
    tools = [*tools_for(workflow), *plan_drift.TOOLS, *architecture.TOOLS, *technical.TOOLS]

    bounds = re.findall(r'"max(?:Length|Items)": (\d+)', json.dumps(list(map(schema.json_schema, tools))))

    assert 0 < max(map(int, bounds)) < 2000


def test_a_limit_that_the_schema_leaves_out_is_enforced_and_named():
    assert schema.checked(records.record_pulse_result, {"reason": "Done.", "review_note": "x" * 4000})
    with pytest.raises(ValidationError, match="at most 4,000 characters"):
        schema.checked(records.record_pulse_result, {"reason": "Done.", "review_note": "x" * 4001})
