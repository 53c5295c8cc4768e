import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prefect_pulse.policy.shapes import compare, shape_of

ROWS = [{"name": f"tea {n}", "price": 900 + 50 * n, "day": f"2030-01-{n + 10}"} for n in range(12)]


def as_json(rows):
    return shape_of("a.json", json.dumps({"source": "shop", "items": rows}))


def as_csv(rows):
    return shape_of("a.csv", "\n".join(";".join(map(str, row)) for row in [rows[0], *(it.values() for it in rows)]))


def changed(**values):
    return [row | {name: change(row[name]) for name, change in values.items()} for row in ROWS]


@pytest.mark.parametrize("shape", [as_json, as_csv])
@pytest.mark.parametrize(
    ("rows", "loss"),
    [
        (ROWS[:5], "has 5 records"),
        ([{"name": it["name"], "day": it["day"]} for it in ROWS], "is gone"),
        (changed(price=lambda _: ""), "is empty throughout"),
        (changed(price=lambda _: 0), "is the same in every record"),
        (changed(price=lambda it: f"${it}"), "is now text"),
        (changed(price=lambda it: it / 1000), "is typically 1.1"),
        (changed(day=lambda it: "/".join(it.split("-")[::-1])), "is now a date like 00/00/0000"),
    ],
)
def test_a_poorer_output_is_named(shape, rows, loss):
    [found] = compare("a", shape(rows), [shape(ROWS)], skips=False).losses

    assert loss in found


@pytest.mark.parametrize("shape", [as_json, as_csv])
def test_other_data_of_the_same_kind_is_no_loss(shape):
    today = [row | {"price": row["price"] * 2, "new": 1} for row in ROWS[:10]]
    today[0]["name"] = ""

    found = compare("a", shape(today), [shape(ROWS)], skips=False)

    assert (found.losses, found.doubts) == ([], [])
    assert compare("a", shape(today), [shape(ROWS)], skips=True).losses, "unless the patch passes over records"


def test_a_few_misread_figures_are_a_doubt():
    rows = changed(price=lambda it: it / 1000 if it > 1350 else it)

    assert "goes down to 1.4" in compare("a", as_json(rows), [as_json(ROWS)], skips=False).doubts[0]


@pytest.mark.parametrize(
    ("rows", "doubt"),
    [
        (ROWS[:8], "has 8 records, and good runs had 12"),
        (ROWS * 3, "has 36 records"),
        ([row | {"name": "", "day": "2030-01-01"} for row in ROWS[:3]] + ROWS[3:], "every record of one items.day"),
    ],
)
def test_an_odd_number_of_records_or_a_blank_group_is_a_doubt(rows, doubt):
    found = compare("a", as_json(rows), [as_json(ROWS)], skips=False)

    assert (found.losses, [doubt in it for it in found.doubts]) == ([], [True])


def test_a_text_may_not_shrink_by_half_or_fill_with_none():
    letter = shape_of("a.md", "Tea costs 12.\n" * 10)

    assert "has 14 bytes" in compare("a", shape_of("a.md", "Tea costs 12.\n"), [letter], False).losses[0]
    assert "such as None" in compare("a", shape_of("a.md", "Tea costs None.\n" * 10), [letter], False).losses[0]


values = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(),
    lambda it: st.lists(it) | st.dictionaries(st.text(), it),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None, database=None, max_examples=80)
@given(st.sampled_from(["a.json", "a.jsonl", "a.csv", "a.md"]), st.text() | values.map(json.dumps) | st.just("9" * 400))
def test_no_output_is_poorer_than_itself(name, text):
    shape = shape_of(name, text)

    assert compare(name, shape, [type(shape).model_validate_json(shape.model_dump_json())], skips=True).losses == []
