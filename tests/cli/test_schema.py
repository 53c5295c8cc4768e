import json
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from prefect_pulse.errors import InputError
from prefect_pulse.workflow.config import Config
from prefect_pulse.workflow.plan import Plan
from prefect_pulse.workflow.reading import parse

ROOT = Path(__file__).parents[2]
MODELS = {"workflow": Config, "plan": Plan}
EXAMPLES = {
    "workflow": {
        "$schema": "workflow.schema.json",
        "id": "digest",
        "label": "Weekly digest",
        "schedules": [{"id": "weekly", "cron": "0 7 * * FRI", "timezone": "Europe/Paris", "pulse_mode": "basic"}],
        "metrics": [
            {"id": "readers", "role": "primary", "target": 40, "target_date": "2030-06-30", "fresh_for": "72h"},
            {"id": "sales", "kind": "flow", "source": {"file": "data/sales.csv", "column": "Sales"}},
            {"id": "fans", "kind": "level", "source": {"command": "./fans", "secrets": ["TOKEN"]}},
            {"id": "visits", "source": {"url": "https://example.org/stats", "field": "totals.visits"}},
            {"id": "good", "source": {"builtin": "success_rate"}},
        ],
        "pulse": {
            "enabled": True,
            "schedule": {"mode": "self", "min_interval": "24h", "max_interval": "168h", "timezone": "Europe/Paris"},
            "autonomy": {"run": "auto", "outward": "ask", "change": "ask"},
            "budget": {"per_pass_usd": 2, "per_month_usd": 20},
        },
    },
    "plan": {
        "steps": [
            {"id": "fetch", "run": "./fetch", "outputs": ["out/a.json"], "hosts": ["example.org"], "checks": ["./ok"]},
            {"id": "write", "prompt": "prompts/write.md", "needs": ["out/a.json"], "effects": "none"},
            {"id": "post", "run": "./post", "effects": "outward", "secrets": ["TOKEN"], "verify": "./post --dry-run"},
            {"id": "sync", "deployment": "crm/nightly", "source": "../crm", "expect_every": "24h"},
        ],
        "routes": {"digest": ["fetch", "write", "post"]},
    },
}


def published(name):
    return json.loads((ROOT / f"docs/schemas/{name}.schema.json").read_text())


def validator(name):
    return Draft202012Validator(published(name), format_checker=Draft202012Validator.FORMAT_CHECKER)


@pytest.mark.parametrize("name", MODELS)
def test_the_published_schema_is_current(cli, name):
    Draft202012Validator.check_schema(published(name))
    remedy = f"Run: uv run pulse schema {name} > docs/schemas/{name}.schema.json"
    assert published(name) == cli("schema", name).json, remedy


@pytest.mark.parametrize("name", MODELS)
def test_the_schema_and_pulse_both_accept_a_full_example_and_the_demo(name):
    for text in (json.dumps(EXAMPLES[name]), (ROOT / f"app/demo/newsletter/{name}.json").read_text()):
        validator(name).validate(json.loads(text))
        parse(MODELS[name], text, name)


@pytest.mark.parametrize("name", MODELS)
def test_every_default_that_an_editor_offers_is_valid(name):
    schema = published(name)
    fields = [field for model in (schema, *schema["$defs"].values()) for field in model.get("properties", {}).values()]
    with_defaults = [field for field in fields if field.get("default")]

    assert with_defaults
    for field in with_defaults:
        Draft202012Validator(field | {"$defs": schema["$defs"]}).validate(field["default"])


@pytest.mark.parametrize(
    ("name", "document"),
    [
        ("workflow", {}),
        ("workflow", {"id": "two words"}),
        ("workflow", {"id": "a", "metric": []}),
        ("workflow", {"id": "a", "metrics": [{"id": "m", "kind": "total"}]}),
        ("workflow", {"id": "a", "metrics": [{"id": "m", "fresh_for": 72}]}),
        ("workflow", {"id": "a", "metrics": [{"id": "m", "target_date": "soon"}]}),
        ("workflow", {"id": "a", "metrics": [{"id": "m", "source": {"file": "a.csv", "command": "b"}}]}),
        ("workflow", {"id": "a", "pulse": {"budget": {"per_pass_usd": -1}}}),
        ("plan", {"steps": [{"run": "true"}]}),
        ("plan", {"steps": [{"id": "a", "run": "true", "effects": "some"}]}),
        ("plan", {"steps": [{"id": "a", "run": "true", "secrets": ["KEY=value"]}]}),
        ("plan", {"steps": [{"id": "a", "deployment": "nightly"}]}),
        ("plan", {"routes": {"daily": "a"}}),
    ],
)
def test_the_schema_and_pulse_both_reject_a_wrong_file(name, document):
    assert not validator(name).is_valid(document)
    with pytest.raises(InputError):
        parse(MODELS[name], json.dumps(document), name)
