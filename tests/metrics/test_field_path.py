from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from prefect_pulse.errors import InputError
from prefect_pulse.metrics.field_path import number_at

seeded = settings(derandomize=True, deadline=None, database=None)

KEYS = st.lists(st.integers(0, 2) | st.sampled_from(["data", "page views", "2027"]), min_size=1, max_size=4)


@seeded
@given(KEYS, st.integers(-(10**9), 10**9), st.sampled_from([".{}", "[{}]"]), st.sampled_from(["", "$"]))
def test_a_number_is_found_at_any_depth_by_dots_or_brackets(keys, number, index, root):
    document = number
    for key in reversed(keys):
        document = [None] * key + [document] if isinstance(key, int) else {"other": 0, key: document}
    path = "".join((index if isinstance(key, int) else ".{}").format(key) for key in keys)

    assert number_at(document, root + path) == number


@seeded
@given(st.text("ab.[]$-01²", max_size=8))
def test_any_path_gives_a_number_that_is_there_or_is_refused(path):
    with suppress(InputError):
        assert number_at({"a": [5, True], "b": {"0": "7", "1": None}}, path) in (5, 7)
