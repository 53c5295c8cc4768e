"""A table means the same however it is saved, and no text gets anything worse than a refusal."""

import csv
import io
import math
from contextlib import suppress
from datetime import date, timedelta
from decimal import Decimal

from hypothesis import given, settings
from hypothesis import strategies as st

from prefect_pulse.errors import InputError
from prefect_pulse.metrics.exports.numbers import parse_number
from prefect_pulse.metrics.exports.reading import read_export
from prefect_pulse.workflow.metric import ExportOptions

seeded = settings(derandomize=True, deadline=None, database=None)

DAYS = st.dates(date(1990, 1, 1), date(2060, 1, 1))
AMOUNTS = st.integers(-(10**10), 10**10).map(lambda cents: Decimal(cents).scaleb(-2))
MARKS = st.sampled_from([",.", ".,", " ,", "\u202f,", "'."])
FORMATS = {
    "%Y-%m-%d": None, "%Y%m%d": None, "%Y/%m/%d %H:%M": None, "%b %d, %Y": None, "%A %d %B %Y": None,
    "%Y年%m月%d日": None, "%d.%m.%Y": "DMY", "%m/%d/%Y %I:%M %p": "MDY", "%d-%b-%y": "DMY", "%y/%m/%d": "YMD",
}  # fmt: skip
TOPICS = ["Go", "Café", 'a "b", c; d', "#tag", "x|y"]


def written(amount, marks):
    return f"{amount:,.2f}".translate(str.maketrans(",.", marks))


@seeded
@given(AMOUNTS, MARKS, st.sampled_from(["{}", "${}", "{} €", "CHF {}", "{}%"]))
def test_an_amount_is_read_back_in_any_countrys_style(amount, marks, dress):
    assert parse_number(dress.format(written(amount, marks))) == float(amount)


@settings(seeded, max_examples=300)
@given(st.text("0123456789.,' -+()eE%$kKMhms:<²٣", max_size=10))
def test_any_text_is_a_finite_number_or_is_refused(text):
    with suppress(InputError):
        assert math.isfinite(parse_number(text))


@seeded
@given(
    st.dictionaries(st.tuples(DAYS, st.sampled_from(TOPICS)), AMOUNTS, min_size=1, max_size=6),
    st.sampled_from(list(FORMATS)),
    MARKS,
    st.fixed_dictionaries(
        {
            "delimiter": st.sampled_from(",;\t|"),
            "lineterminator": st.sampled_from(["\n", "\r\n", "\r"]),
            "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        }
    ),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.permutations(range(3)),
    st.sampled_from([[], [["Sales by day"], []], [["# " + "-" * 2000], ["# Account: 12"]]]),
)
def test_a_table_is_read_back_however_it_is_saved(tmp_path_factory, values, form, marks, dialect, encoding, order, top):
    rows = [["Date", "Topic", "Sales"]]
    rows += [[day.strftime(form), topic, written(amount, marks)] for (day, topic), amount in values.items()]
    csv.writer(text := io.StringIO(), **dialect).writerows(top + [[row[index] for index in order] for row in rows])
    (path := tmp_path_factory.getbasetemp() / "saved.csv").write_bytes(text.getvalue().encode(encoding))

    found = read_export(path, ExportOptions(column="Sales", labels=["Topic"], date_order=FORMATS[form]), "flow")

    assert {(it.day, it.labels[0][1]): it.value for it in found.observations} == {
        key: float(amount) for key, amount in values.items()
    }


@seeded
@given(DAYS, st.integers(1, 40), st.sampled_from([1, 7]), st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y"]))
def test_dates_in_an_unstated_order_are_read_right_or_asked_about(tmp_path_factory, first, length, step, form):
    days = [first + timedelta(step * number) for number in range(length)]
    path = tmp_path_factory.getbasetemp() / "unstated.csv"
    path.write_text("Date,N\n" + "".join(f"{day:{form}},1\n" for day in days))

    try:
        read = [it.day for it in read_export(path, ExportOptions(), "flow").observations]
    except InputError as error:
        read = days if "--date-order" in str(error) else error
    assert read == days


PIECES = [
    *"-/.,:W Q年–#²",
    "2024",
    "0000",
    "9999",
    "03",
    "13",
    "1",
    "Mar",
    " - ",
    "T",
    "pm",
    "week ",
    "Nth day",
    "\n",
    ";",
]


@settings(seeded, max_examples=200)
@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=7).map("".join), min_size=1, max_size=3), st.booleans())
def test_anything_in_a_date_column_is_read_or_refused(tmp_path_factory, cells, is_named):
    path = tmp_path_factory.getbasetemp() / "odd.csv"
    path.write_text("# 20240101-20240301\nMonth;N\n" + "".join(f"{cell};1\n" for cell in cells), encoding="utf-8")

    with suppress(InputError):
        assert read_export(
            path, ExportOptions(column="N", date_column="Month" if is_named else None), "level"
        ).observations


def test_padding_colours_and_line_breaks_do_not_make_two_labels_of_one(tmp_path):
    topics = ["big cats", "big\ncats", "big cats\0", "\x1b[32mbig\u00a0cats\x1b[0m"]
    text = "Date,Topic,N\n" + "".join(f'2024-03-13,"{topic}",1\n' for topic in topics * 2 + ["big cats"] * 20)
    (tmp_path / "export.csv").write_text(text, encoding="utf-8")

    [found] = read_export(tmp_path / "export.csv", ExportOptions(labels=["Topic"]), "flow").observations

    assert (found.labels, found.value) == ((("Topic", "big cats"),), 28)
