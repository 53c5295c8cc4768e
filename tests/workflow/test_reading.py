import json
from datetime import date, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prefect_pulse.errors import InputError
from prefect_pulse.workflow.config import Config
from prefect_pulse.workflow.plan import Plan
from prefect_pulse.workflow.reading import load, parse, read_text


def refusal(model, document):
    text = document if isinstance(document, str) else json.dumps(document)
    with pytest.raises(InputError) as caught:
        parse(model, text, "plan.json" if model is Plan else "workflow.json")
    return str(caught.value)


def with_step(**fields):
    return {"steps": [{"id": "send", "run": "true", **fields}]}


def with_metric(**fields):
    return {"id": "news", "metrics": [{"id": "signups", **fields}]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32"])
def test_a_file_is_read_in_any_unicode_encoding_with_its_line_endings(tmp_path, encoding):
    path = tmp_path / "workflow.json"
    text = '{"id": "news",\r\n"label": "Café"}\n'
    path.write_bytes(text.encode(encoding))
    assert read_text(path) == text
    assert load(Config, path).label == "Café"


def test_a_legacy_encoding_is_refused_and_not_guessed(tmp_path):
    (tmp_path / "soul.md").write_bytes("# Rules\n- Café\n".encode("cp1252"))
    with pytest.raises(InputError, match=r"soul\.md line 2: .* Save the file as UTF-8"):
        read_text(tmp_path / "soul.md")


def test_a_path_that_is_no_readable_file_is_explained(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    for name, cause in (("missing", "does not exist. Create it"), ("", "is a folder"), ("loop", "cannot be read")):
        with pytest.raises(InputError, match=cause):
            read_text(tmp_path / name)


def test_a_file_may_hold_one_megabyte_and_no_more(tmp_path):
    path = tmp_path / "soul.md"
    path.write_text("a" * 1_000_000)
    assert len(read_text(path)) == 1_000_000
    path.write_text("a" * 1_000_001)
    with pytest.raises(InputError, match="over the limit of 1 MB"):
        read_text(path)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{\n  "id": "a",\n}', 'workflow.json line 2, column 12: a comma before "}". Remove it.'),
        ('{"private": ["a", ]}', 'column 17: a comma before "]"'),
        ('{\r\n// why\r\n"id": "a"}', "line 2, column 1: a comment"),
        ('{"id": “a”}', "column 8: a curly quote"),
        ('{"id": "a”,\n"label": "b"}', "column 10: a curly quote"),
        ("{'id': 'a'}", "a single quote"),
        ('{id: "a"}', "Put it in double quotes"),
        ('{"id":\xa0"a"}', "an invisible character"),
        ('{"id": "a"\n "label": "b"}', "line 2, column 2: a comma or a closing bracket is missing"),
        ('{"id": True}', "true, false and null"),
        ('{"id": 24h}', "not a plain number"),
        ('{"id": 1,5}', "not a plain number"),
        ('{"id": "C:\\data"}', "a lone backslash"),
        ('{"id": "a"', "ends too soon"),
        ('{"id": "a"}}', "more text after the end"),
        ('{"id": "a",\n "id": "b"}', 'line 2, column 2: "id" is given twice'),
        ('{"id": NaN}', "column 8: NaN is not a JSON number"),
        ('{"id": "\\ud800"}', "half of a character"),
        pytest.param('{"id": ' + "9" * 5000 + "}", "more than 100 digits", id="long number"),
        pytest.param("[" * 100_000, "column 51: brackets nested more than 50 deep", id="deep"),
        ("[]", "holds a list, not an object"),
        (" \n", "is empty"),
    ],
)
def test_a_slip_in_the_json_is_named_where_it_stands(text, expected):
    assert expected in refusal(Config, text)


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        (with_step(efects="none"), 'plan.json: step "send": "efects" is not a field. Did you mean "effects"?'),
        (with_step(effects="outwards"), '"effects": "outwards" is not valid here. Did you mean "outward"?'),
        (with_step(effects=True), "true is not valid here. Choose from: none, outward, spend."),
        (with_step(id="send it"), 'step "send it", "id": "send it" is not valid here. Use letters, digits'),
        (with_step(needs="a.txt"), '"needs": "a.txt" is not valid here. Write a list'),
        (with_step(needs=["a", "../b"]), '"needs" item 2: this text is not valid here. Give a path inside'),
        (with_step(timeout=60), '"timeout": 60 is not valid here. Write a length of time with its unit'),
        (with_step(prompt="a.md"), 'step "send": give exactly one of'),
        (with_step(params={"size": [1]}), '"size": a list is not valid here. Write text, a number, true or false.'),
        (with_step(params={"a-b": 1}), "letters, digits and _"),
        (with_step(run={"a": 1}), '"run": an object is not valid here. Write text'),
        ({"steps": [{"run": "true"}]}, 'plan.json: step 1: "id" is missing. Add it.'),
        ({"steps": ["send"]}, 'step 1: "send" is not valid here. Write an object'),
        ({"routes": {"daily": ["a", 2]}}, 'route "daily", item 2: 2 is not valid here'),
        ({"routes": {"my route": ["a"]}}, 'route "my route": "my route" is not valid here. Use letters'),
        ({"steps": [{}] * 501}, '"steps": 501 are over the limit of 500'),
    ],
)
def test_a_wrong_plan_gets_one_line_with_the_place_and_the_remedy(document, expected):
    message = refusal(Plan, document)
    assert expected in message
    assert "\n" not in message


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        ({}, 'workflow.json: "id" is missing. Add it.'),
        (with_metric(source={"file": "a", "colum": "b"}), '"source": "colum" is not a field. Did you mean "column"?'),
        (with_metric(source={"url": "https://a.example"}), 'metric "signups", "source": "field" is missing'),
        (with_metric(source={"url": "a.example", "field": "n"}), '"source.url": this text is not valid here. Write an'),
        (with_metric(source={"path": "a"}), '"source": give one of "file", "command", "url" and "builtin".'),
        (with_metric(source="a.csv"), 'Write an object, and give one of "file"'),
        (with_metric(target=True), "true is not valid here. Write a plain number"),
        (with_metric(target="1.000"), "Write a plain number"),
        (with_metric(target_date="01/02/2027"), "It could mean 2027-01-02 or 2027-02-01"),
        (with_metric(target_date=0), 'Write a date such as "2027-06-30"'),
        ({"id": "a", "pulse": {"budget": {"per_pass_usd": -1}}}, '"pulse.budget.per_pass_usd": -1 is not valid here.'),
        ({"id": "a", "mcp_servers": {"crm": {}}}, 'MCP server "crm": give exactly one of'),
    ],
)
def test_a_wrong_workflow_gets_one_line_with_the_place_and_the_remedy(document, expected):
    message = refusal(Config, document)
    assert expected in message
    assert "\n" not in message


def test_every_problem_is_listed_up_to_ten():
    lines = refusal(Plan, {"steps": [{"run": "true"}] * 13}).splitlines()
    assert lines[9] == 'plan.json: step 10: "id" is missing. Add it.'
    assert lines[10:] == ["Fix these first; up to 3 more problems."]


@pytest.mark.parametrize("secret", ["smtp://me:pass@mail.example", "sk-live-abcdef", "q7Zk2LmP9x!", "x" * 300])
def test_a_value_that_might_be_a_credential_is_never_echoed(secret):
    step = {"id": secret, "secrets": [secret], "effects": secret, "params": {secret: None}, secret: 1}
    assert secret[:9] not in refusal(Plan, {"steps": [step]})


def test_even_a_plain_word_is_withheld_where_secrets_are_named():
    assert "horse" not in refusal(Plan, with_step(secrets=["correct horse"]))


@pytest.mark.parametrize(
    "typed", ["2027-06-30", "2027/6/30", "30.06.2027", "6/30/2027", "June 30th, 2027", "Wed, 30 Jun 2027", 20270630]
)
def test_choices_dates_and_durations_are_read_as_people_type_them(typed):
    document = with_metric(role="Primary ", target_date=typed, fresh_for="3 days")
    (metric,) = parse(Config, json.dumps(document), "workflow.json").metrics
    assert (metric.role, metric.target_date, metric.fresh_for) == ("primary", date(2027, 6, 30), timedelta(days=3))


FIELDS = ["id", "steps", "routes", "run", "params", "metrics", "source", "file", "url", "headers", "str", "[key]"]
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(FIELDS),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(FIELDS), inner, max_size=3),
    max_leaves=6,
)


@settings(derandomize=True, deadline=None, database=None)
@given(VALUES)
def test_any_shape_of_value_is_refused_in_words(value):
    step = {"steps": [{"params": value, "needs": value}], "routes": value}
    assert refusal(Plan, step).startswith('plan.json: step 1: "id" is missing')
    metric = {"metrics": [{"source": value}], "mcp_servers": value}
    assert refusal(Config, metric).startswith('workflow.json: "id" is missing')
