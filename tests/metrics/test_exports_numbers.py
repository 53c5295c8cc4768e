import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prefect_pulse.errors import InputError
from prefect_pulse.metrics.exports.numbers import parse_number

SPELLINGS = {
    " 42\n": 42, "0": 0, "1.234": 1.234, "12,5": 12.5, "0,125": 0.125, ".5": 0.5, "1,234.5": 1234.5,
    "1.234,5": 1234.5, "1,234,567": 1234567, "1.234.567": 1234567, "1 234,5": 1234.5, "1\u00a0234": 1234,
    "1\u202f234": 1234, "1'234.50": 1234.5, "12,34,567": 1234567, "2.54%": 2.54, "2,54 %": 2.54, "<1": 0,
    "-$5.20": -5.2, "$-5.20": -5.2, "(5.20)": -5.2, "5.20-": -5.2, "−3": -3, "+3": 3, "R$ 7,50": 7.5, "7 zł": 7,
    "CHF 12": 12, "Rs. 450": 450, "１２": 12, "1.5e3": 1500, "1.2K": 1200, "01:02:03": 3723, "2:03": 123, "1m 30s": 90,
}  # fmt: skip


@pytest.mark.parametrize(("text", "value"), SPELLINGS.items())
def test_a_number_is_read_however_it_is_written(text, value):
    assert parse_number(text) == value


@pytest.mark.parametrize(
    "text", ["", "n/a", "nan", "inf", "1e999", "12abc", "about 5", "1,23,4", "1 2", "--5", "5m", "2024-01-05", "<10"]
)
def test_anything_else_is_not_a_number(text):
    with pytest.raises(InputError, match="is not a number"):
        parse_number(text)


def test_a_comma_before_three_digits_is_ambiguous():
    with pytest.raises(InputError, match=r"could be 1234 or 1\.234"):
        parse_number("1,234")


def test_whole_bytes_are_not_taken_for_billions():
    assert (parse_number("1.5B"), parse_number("$2B")) == (1.5e9, 2e9)
    with pytest.raises(InputError, match="could be bytes or billions"):
        parse_number("500B")


@settings(derandomize=True, deadline=None, database=None)
@given(st.floats(allow_nan=False, allow_infinity=False))
def test_whatever_python_prints_is_read_back(value):
    assert parse_number(repr(value)) == value
