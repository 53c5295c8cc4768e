"""A table means the same however it is saved, and no text gets anything worse than a refusal."""

import csv
import io
import math
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal

from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

from prefect_pulse.errors import InputError
from prefect_pulse.metrics.exports.numbers import parse_number
from prefect_pulse.metrics.exports.reading import read_export
from prefect_pulse.metrics.series import daily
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


def read_rows(folder, rows, kind="flow", top="Date;Via;N", **options):
    path = folder.getbasetemp() / "rows.csv"
    path.write_text("\n".join([top, *(";".join(map(str, row)) for row in rows)]), encoding="utf-8")
    return daily(read_export(path, ExportOptions(column="N", **options), kind).observations, kind)


@settings(seeded, max_examples=50)
@given(
    st.dictionaries(DAYS, st.lists(st.integers(1, 999), min_size=2, max_size=3), min_size=1, max_size=4),
    st.sampled_from(["Total", "Summe", "All"]),
    st.sampled_from(["%B %Y", "%Y-%m", "%G-W%V"]),
    st.sampled_from([[], ["Via"]]),
    st.data(),
)
def test_subtotals_anywhere_in_a_table_change_no_day(tmp_path_factory, parts, word, period, labels, data):
    rows = [(day, f"via {number}", value) for day, values in parts.items() for number, value in enumerate(values)]
    rows += [(when, word, sum(values)) for day, values in parts.items() for when in (day, f"{day:{period}}")]

    found = read_rows(tmp_path_factory, data.draw(st.permutations(rows)), labels=labels)

    assert found == {day: sum(values) for day, values in parts.items()}


@settings(seeded, max_examples=50)
@given(st.dates(date(2002, 1, 1), date(2032, 1, 1)), st.sampled_from(["spreadsheet", "unix", "milliseconds", "nth"]))
def test_a_date_written_as_a_count_is_read_back(tmp_path_factory, day, form):
    start, seconds = day - timedelta(3), (day - date(1970, 1, 1)).days * 86_400 + 86_399
    counts = {"spreadsheet": (day - date(1899, 12, 30)).days, "unix": seconds, "milliseconds": seconds * 1000}
    top = f"# {start:%Y%m%d}-{day:%Y%m%d}\nNth day;N" if form == "nth" else "Date;N"

    assert read_rows(tmp_path_factory, [(counts.get(form, "0003"), 1)], top=top) == {day: 1}


@settings(seeded, max_examples=50)
@given(st.lists(st.integers(0, 1439), min_size=2, max_size=4, unique=True), st.sampled_from(["%H:%M", "%I:%M %p"]))
def test_a_level_is_the_value_with_the_latest_time(tmp_path_factory, minutes, form):
    rows = [(f"13 Mar 2024 {time(*divmod(minute, 60)):{form}}", "", minute) for minute in minutes]

    assert read_rows(tmp_path_factory, rows, "level") == {date(2024, 3, 13): max(minutes)}


@seeded
@given(st.integers(0, 99), st.integers(0, 59), st.integers(0, 59), st.sampled_from(["{}:{:02}:{:02}", "{}h {}m {}s"]))
def test_a_duration_is_read_in_seconds(hours, minutes, seconds, form):
    assert parse_number(form.format(hours, minutes, seconds)) == hours * 3600 + minutes * 60 + seconds


@settings(seeded, max_examples=25)
@given(st.sets(st.integers(1, 9)), st.integers(0, 30), st.integers(0, 3))
def test_a_workbooks_percentages_are_found_wherever_its_table_stands(tmp_path_factory, in_percent, left, above):
    workbook, path = Workbook(), tmp_path_factory.getbasetemp() / "placed.xlsx"
    sheet = workbook.worksheets[0]
    for row, cells in enumerate([("Date", "N"), *((date(2024, 3, day), 2) for day in range(1, 10))]):
        sheet.cell(above + row + 1, left + 1, cells[0])
        sheet.cell(above + row + 1, left + 2, cells[1]).number_format = "0%" if row in in_percent else "0"
    workbook.save(path)

    found = read_export(path, ExportOptions(), "rate").observations

    assert [each.value for each in found] == [200 if day in in_percent else 2 for day in range(1, 10)]
