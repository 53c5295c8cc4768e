import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prefect_pulse.errors import InputError
from prefect_pulse.workflow.json_edit import remove_value, set_value

TEXT = st.text('aé"\\{}[],: \n', max_size=4)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=8,
)


@pytest.mark.parametrize(
    ("before", "path", "value", "after"),
    [
        ('{ "a" :1.50,  "b":  "\\u00e9" }\n', ["a"], 2, '{ "a" :2,  "b":  "\\u00e9" }\n'),
        ('{"a": 1}', ["b", "c"], "é", '{"a": 1, "b": {"c": "é"}}'),
        ('{"a": [1]}', ["a", 1], 2, '{"a": [1, 2]}'),
        ('{"a": null}', ["a", 0, "b"], 2, '{"a": [{"b": 2}]}'),
        ('{\r\n\t"a": 1\r\n}', ["b", "c"], 2, '{\r\n\t"a": 1,\r\n\t"b": {\r\n\t\t"c": 2\r\n\t}\r\n}'),
        ('{\n  "a": { }\n}', ["a", "b"], 2, '{\n  "a": {\n    "b": 2\n  }\n}'),
        ('{\n  "a": {"b": 1}\n}', ["a"], {"c": 2}, '{\n  "a": {"c": 2}\n}'),
    ],
)
def test_a_value_is_written_in_the_layout_of_the_file(before, path, value, after):
    assert set_value(before, path, value) == after


@pytest.mark.parametrize("path", [["a", 2], ["a", -1], ["a", "b"], ["n", "b"], [0], ["new", 1]])
def test_a_path_that_does_not_fit_the_file_is_refused(path):
    with pytest.raises(InputError, match="cannot be set"):
        set_value('{"a": [1], "n": 3}', path, 1)


@settings(derandomize=True, deadline=None, database=None)
@given(st.dictionaries(TEXT, VALUES, max_size=3), VALUES, st.sampled_from([None, 0, 2, "\t"]), st.booleans(), st.data())
def test_only_the_one_value_changes(document, value, indent, crlf, data):
    before = json.dumps(document, indent=indent).replace("\n", "\r\n" if crlf else "\n")
    path, parent = [], document
    while True:
        keys = [*parent, "new"] if isinstance(parent, dict) else range(len(parent) + 1)
        path.append(key := data.draw(st.sampled_from(keys)))
        is_new = key == keys[-1]
        if is_new or not isinstance(parent[key], dict | list) or data.draw(st.booleans()):
            break
        parent = parent[key]
    if is_new and isinstance(parent, list):
        parent.append(None)
    parent[key] = "HERE"
    head, tail = json.dumps(document, indent=indent).replace("\n", "\r\n" if crlf else "\n").split('"HERE"')
    parent[key] = value

    after = set_value(before, path, value)

    assert json.dumps(json.loads(after)) == json.dumps(document)
    if is_new:
        remaining = iter(after)
        assert all(character in remaining for character in before)
    else:
        assert after.startswith(head)
        assert after.endswith(tail)
    assert not crlf or "\n" not in after.replace("\r\n", "")


@pytest.mark.parametrize(
    ("before", "path", "after"),
    [
        ('{"a": 1,  "b" :2.50}', ["a"], '{"b" :2.50}'),
        ('{\r\n\t"a": 1,\r\n\t"b": {"c": "}"}\r\n}\r\n', ["b"], '{\r\n\t"a": 1\r\n}\r\n'),
        ('{"a": [\n  1,\n  2,\n  3\n]}', ["a", 1], '{"a": [\n  1,\n  3\n]}'),
        ('{"a": [\n  1\n], "b": 2}', ["a", 0], '{"a": [], "b": 2}'),
    ],
)
def test_a_value_is_removed_with_its_comma_and_its_line(before, path, after):
    assert remove_value(before, path) == after


@pytest.mark.parametrize("path", [["b"], ["a", 1], ["a", "b"], ["n", "b"], [0]])
def test_removing_what_is_not_there_changes_nothing(path):
    assert remove_value('{"a": [1], "n": "[b]"}', path) == '{"a": [1], "n": "[b]"}'


@settings(derandomize=True, deadline=None, database=None)
@given(st.dictionaries(TEXT, VALUES, min_size=1, max_size=3), st.sampled_from([None, 0, 2, "\t"]), st.data())
def test_a_removal_leaves_the_file_as_if_written_without_that_value(document, indent, data):
    before, key = json.dumps([document], indent=indent), data.draw(st.sampled_from(list(document)))
    del document[key]

    assert remove_value(before, [0, key]) == json.dumps([document], indent=indent)
