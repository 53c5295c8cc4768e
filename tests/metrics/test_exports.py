import tracemalloc
from datetime import date, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

from prefect_pulse.errors import InputError
from prefect_pulse.metrics.exports.reading import read_export
from prefect_pulse.metrics.exports.sheets import MAX_BYTES
from prefect_pulse.metrics.observation import Observation
from prefect_pulse.workflow.metric import ExportOptions

TWO_DAYS = {"2024-03-13": 5, "2024-03-14": 7}


def by_day(export):
    return {str(each.day): each.value for each in export.observations}


def dated(*dates, heading="When"):
    return f"{heading};Views\n" + "".join(f"{when};1\n" for when in dates)


def valued(*values):
    return "Date;Views\n" + "".join(f"2024-03-{day:02};{value}\n" for day, value in enumerate(values, 1))


@pytest.mark.parametrize(
    "text",
    [
        "Date,Views\n2024-03-14,7\n2024-03-13,5",
        "sep=;\r\nDate;Views\r\n2024-03-13;5\r\n2024-03-14;7\r\n",
        "Views\tDate\r5\t2024-03-13\r7\t2024-03-14\r",
        '"Date"| "Views"\n"2024-03-13"| "5"\n"2024-03-14"| "7"\n',
        "2024-03-13,5\n2024-03-14,7\n",
        "Views, by day, in March\n\nDatum;Views\n13.03.2024;5,0\n14.03.2024;7,0\n",
        "Account,1234\nExported,2024-04-01\nWhen,Views\n2024-03-13,5\n2024-03-14,7\n",
        ",Traffic\nDate,Views\nday,count\n2024-03-13,5\n2024-03-14,7\n",
        ",,,\n,Date,,Views\n\n,2024-03-13,,5\n,,,\n,2024-03-14,,7\n,,,\n",
        "Date,Views\nTotal,12\n2024-03-13,5\n2024-03-14,7\nAverage,6\n",
        "Date,Views\n2024-03-13,5\n2024-03-14,7\n,12\n",
        "Date,Views\n2024-03-13,5\n2024-03-14,7\nKokku,12\n",
        "Date,Views\n2024-03-13,5\n2024-03-14,7\n\nRows,2\n© 2024 Example, Inc.\n",
        "Date,Views\n2024-03-13,5\n# paused, then resumed\n2024-03-14,7\n",
        "Date,Views,Note\n2024-03-13,5,a\n\nPaused,see notes,\n2024-03-14,7,b\n",
        "Date,Views\n2024-03-13,5\nDate,Views\n2024-03-13,5\n2024-03-14,7\n",
        "Page,Views\n/,12\n\nDate,Views\n2024-03-13,5\n2024-03-14,7\n\nCity,Views\nOslo,12\n",
        "Week,Views\n2024-03-11,12\n\nDay,Views\n2024-03-13,5\n2024-03-14,7\n",
        "Date,Via,Views\n2024-03-13,a,2\n2024-03-13,b,3\n2024-03-13,Total,5\n2024-03-14,Total,7\n",
        'Tag,Date,Views\n#a;b,2024-03-13,5\n"two\nlines",2024-03-14,7\n',
        "Starts,Ends,Views\n2024-03-13,2024-03-14,5\n2024-03-14,2024-03-15,7\n",
        "Date,Views\n2024-03-13,5\n\nNote,launch\n2024-03-14,7\n",
        "Date,Views\n2024-03-13,5\n2024-03-14,7\n2024-03-13 - 2024-03-14,12\n",
        "Date,Views\n45364,5\n45365,7\n",
        "timestamp,Views\n1710331200,5\n1710417600000,7\n",
    ],
)
def test_the_table_is_found_whatever_surrounds_it(read, text):
    assert read(text) == TWO_DAYS


@pytest.mark.parametrize(
    ("encoding", "header", "days"),
    [
        ("utf-8-sig", "Date\tViews", ["Mar 13, 2024", "Mar 14, 2024"]),
        ("utf-16", "Fecha\tPáginas", ["13 de marzo de 2024", "14 de marzo de 2024"]),
        ("cp1252", "Datum\tUmsätze", ["13. März 2024", "14. März 2024"]),
        ("cp1250", "Datum\tVideo", ["13. března 2024", "14. března 2024"]),
        ("cp1251", "Дата\tПросмотры", ["13 марта 2024 г.", "14 марта 2024 г."]),
        ("shift_jis", "日付\t表示回数", ["2024年3月13日", "2024年3月14日"]),
        ("gb18030", "日期\t浏览量", ["2024/3/13", "2024/3/14"]),
        ("cp949", "날짜\t조회수", ["2024. 3. 13.", "2024. 3. 14."]),
    ],
)
@pytest.mark.parametrize("is_named", [True, False])
def test_other_languages_and_encodings_are_read(read, encoding, header, days, is_named):
    column = header.split("\t")[1].upper() if is_named else None
    assert read(f"{header}\n{days[0]}\t5\n{days[1]}\t7\n", encoding=encoding, column=column) == TWO_DAYS


SPELLINGS = {
    "2024-03-13": [
        "20240313", "3/13/2024", "13-Mar-24", "13 Mrz 2024",
        "Wednesday, March 13th, 2024", "mer. 13 mars 2024", "Wed 13/03/2024",
        "13 thg 3, 2024", "2024/03/13(水)", "2024年3月13日水曜日", "13 มี.ค. 2567", "2024-03-13T23:30:00-08:00",
        "3/13/2024 11:30 PM", "March 13, 2024 at 3pm", "Wed Mar 13 10:00:00 UTC 2024", "13.03.2024, 10:00 Uhr",
        "Wed Mar 13 2024 10:00:00 GMT+0100 (CET)", "2024-03-13 - 2024-03-19", "Mar 13 – Mar 19, 2024",
        "13–19 Mar 2024", "13-19 Mar 2024", "Mar 13-19, 2024", "13.03. - 19.03.2024", "Week of Mar 13, 2024",
    ],
    "2024-04-01": ["2024-04", "04/2024", "Apr 2024", "Apr-24", "abril de 2024", "2024年4月", "Q2 2024", "2024-W14"],
    "2024-09-05": ["5 set 2024", "5 Sept 2024"],
    "2024-10-03": ["3 paź 2024"],
    "2024-12-30": ["Dec 30 - Jan 5, 2025"],
}  # fmt: skip


@pytest.mark.parametrize(("text", "day"), [(text, day) for day, texts in SPELLINGS.items() for text in texts])
def test_a_date_is_read_however_it_is_written(read, text, day):
    assert read(dated(text)) == {day: 1}


@pytest.mark.parametrize(
    ("text", "first"),
    [
        (dated("01/02/2024", "13/02/2024"), "2024-02-01"),
        (dated("01/02/2024", "01/13/2024"), "2024-01-02"),
        (dated("13/02/24", "14/02/24", "20/02/24"), "2024-02-13"),
        (dated(*(f"24/02/{day}" for day in range(13, 19))), "2024-02-13"),
        (dated("01/10/2023", "01/11/2023", "01/12/2023", "01/01/2024", "01/02/2024"), "2023-10-01"),
        (dated("01/02/2024", "01/03/2024", heading="Month"), "2024-02-01"),
        (dated("5 lip 2024", "5 sie 2024"), "2024-07-05"),
        (dated("5 lip 2024", "5 kol 2024", "5 ruj 2024"), "2024-06-05"),
    ],
)
def test_the_whole_column_settles_how_its_dates_read(read, text, first):
    assert min(read(text)) == first


def test_dates_that_are_regular_either_way_need_a_choice(read):
    text = dated(*(f"{day:02}/03/2024" for day in range(1, 13)))
    with pytest.raises(InputError, match=r'line 2: "01/03/2024" could be 2024-03-01 .*--date-order .*"date_order"'):
        read(text)
    assert max(read(text, date_order="MDY")) == "2024-12-03"


@pytest.mark.parametrize(
    ("heading", "second"),
    [("Nth day", "2024-01-03"), ("N-te Woche", "2024-01-15"), ("N か月目", "2024-03-01"), ("N. nädal", "2024-01-15")],
)
def test_offsets_count_from_the_start_date_in_a_comment(read, heading, second):
    text = f"# Anfang: 20240101\n# Ende: 20240121\n{heading},Users\n0000,5\n0002,7\n"
    assert read(text) == {"2024-01-01": 5, second: 7}


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.234", "2,5"], [1234, 2.5]),
        (["1.234", "2.5"], [1.234, 2.5]),
        (["1,234", "987", "2,500"], [1234, 987, 2500]),
        (["0", "", "-", "N/A", "<1"], [0, 0]),
    ],
)
def test_the_whole_column_settles_how_its_numbers_read(read, cells, values):
    assert list(read(valued(*cells)).values()) == values


def test_an_open_decimal_mark_comes_from_other_columns_or_from_a_choice(read):
    with pytest.raises(InputError, match=r'line 3: "1.234" in "Views" could be .*--decimal .*"decimal"'):
        read(valued("7", "1.234"))
    assert read(valued("1.234"), decimal=",") == {"2024-03-01": 1234}
    assert read("Date;Views;CTR\n2024-03-01;1.234;2,5%", column="Views") == {"2024-03-01": 1234}


@pytest.mark.parametrize(("kind", "value"), [("flow", 0.6), ("level", 0.2), ("rate", 0.2)])
def test_rows_of_one_day_are_combined_by_kind(read, kind, value):
    text = "At,N\n2024-03-13T12:00+05:00,0.1\n2024-03-13T09:00Z,0.2\n2024-03-13 8:00 AM,0.3\n"
    assert read(text, kind) == {"2024-03-13": value}


def test_a_level_with_no_times_follows_the_direction_of_the_file(read):
    rows = ["2024-03-13,4", "2024-03-13,5", "2024-03-14,7"]
    assert read("\n".join(["Date,N", *rows]), "level") == read("\n".join(["Date,N", *rows[::-1]]), "level") == TWO_DAYS


def test_labels_keep_values_apart(path):
    path.write_text("Date,Topic,Via,N\n2024-03-13,go,,1\n2024-03-13,c,web,2\n2024-03-13,go ,,4\n")
    assert read_export(path, ExportOptions(labels=["via", "topic"]), "flow").observations == [
        Observation(date(2024, 3, 13), 2, (("topic", "c"), ("via", "web"))),
        Observation(date(2024, 3, 13), 5, (("topic", "go"),)),
    ]


def test_the_metrics_name_picks_among_several_columns(read):
    text = "Date,Clicks,Page Views\n2024-03-13,1,5\n2024-03-14,2,7\n"
    assert read(text, names=["page-views"]) == TWO_DAYS
    with pytest.raises(InputError, match=r'"Clicks", "Page Views". Choose one with --column \(or "column"'):
        read(text, names=["visitors"])


def test_a_count_beside_a_currency_is_not_money(read):
    assert read("Date,Orders,Currency\n2024-03-13,5,USD\n2024-03-14,7,EUR\n") == TWO_DAYS


@pytest.mark.parametrize(
    ("text", "choices", "message"),
    [
        (valued("1", "lots", "3"), {}, 'line 3: "lots" in "Views" is not a number'),
        (valued("1,5", "2.5"), {}, 'line 3: "2.5" .* does not fit the decimal mark ","'),
        (valued("$1", "€2"), {}, r"line 3: .* mixes currencies \(\$ and €\)"),
        (valued("", "n/a"), {"column": "Views"}, 'no values in "Views"'),
        (valued("1"), {"column": "Veiws"}, 'Did you mean "Views"'),
        (valued("1"), {"labels": ["Topic"]}, r'no column "Topic".*--label \(or "labels"'),
        (dated("2024-02-28", "2024-02-30"), {}, 'line 3: "2024-02-30" in "When" is not a date'),
        (dated("2024-02-27", "", "2024-02-29"), {}, "line 3: .* is not a date"),
        (dated("2024-02-27", "2024-02-28", "soon"), {}, 'line 4: "soon"'),
        (dated("13/01/2024", "14/01/2024", "01/15/2024"), {}, 'line 4: "01/15/2024" is not a date in the order DMY'),
        (dated("Jan-24", "Jan-25"), {}, "no year"),
        (dated("Jan 24", "Jan 25"), {}, "no column of full dates"),
        ("Year,Month,N\n2024,1,5\n2024,2,7\n", {"column": "N"}, "no column of full dates"),
        ("Made,Paid,N\n2024-03-13,2024-03-15,1\n2024-03-14,2024-03-19,1\n", {}, '--date-column .*"date_column"'),
        ("Date,N,N\n2024-03-13,1,2\n", {"column": "N"}, r"N \(column 2\)"),
        ("Date,N\n2024-03-13,1,234\n", {}, "line 2: the row has 3 cells and the header 2"),
        ('Date,N,Note\n2024-03-13,1,"open\n2024-03-14,2,x\n', {}, "line 2: this is not valid CSV"),
        ("Date,N\n2024-03-13,1\n\nDate,N\n2024-03-13,2\n", {}, "line 4: .* different values"),
        ("Date,N\n", {}, "no rows of data"),
        ("", {}, "is empty"),
    ],
)
def test_a_table_that_cannot_be_trusted_is_refused_with_the_cause(read, text, choices, message):
    with pytest.raises(InputError, match=message):
        read(text, **choices)


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "neither text nor a workbook"), (b"PK\x03\x04cut", "not a workbook")],
)
def test_a_binary_file_is_refused(path, content, message):
    path.write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_export(path, ExportOptions(), "flow")


def test_a_missing_or_oversized_file_is_refused(path):
    with pytest.raises(InputError, match="no such file"):
        read_export(path, ExportOptions(), "flow")
    with path.open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(InputError, match="200 MB"):
        read_export(path, ExportOptions(), "flow")


def test_a_workbook_is_read_from_its_typed_cells_across_sheets(tmp_path):
    workbook = Workbook()
    workbook.create_sheet("About").append(["Report", "Traffic"])
    for name, day, value in [("March", date(2024, 3, 1), 1.234), ("April", datetime.fromisoformat("2024-04-02T09"), 0)]:
        sheet = workbook.create_sheet(name)
        for row in ([], [None, "Date", "Views"], [None, day, value]):
            sheet.append(row)
    path = tmp_path / "export.xlsx"
    workbook.save(path)
    assert by_day(read_export(path, ExportOptions(decimal=","), "flow")) == {"2024-03-01": 1.234, "2024-04-02": 0}

    sheet.append([None, date(2024, 4, 3), "#DIV/0!"])
    workbook.save(path)
    with pytest.raises(InputError, match='sheet "April", line 4: "#DIV/0!"'):
        read_export(path, ExportOptions(), "flow")


def test_more_rows_on_the_same_days_take_no_more_memory(path):
    def peak(rows):
        lines = (f"{date(2024, 1, 1) + timedelta(row % 9)},{row % 7},{'x' * 500}\n" for row in range(rows))
        path.write_text("Date,N,Note\n" + "".join(lines))
        tracemalloc.start()
        assert read_export(path, ExportOptions(), "flow").rows == rows
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(12_000) < peak(3_000) * 1.5


CELLS = [
    "Date",
    "Total",
    "N",
    "",
    "-",
    "#",
    "0000",
    "1,234",
    "2.5",
    "€3",
    "20240313",
    "01/02/24",
    "Jan-24",
    '"',
    "9:30",
]


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(st.lists(st.lists(st.sampled_from(CELLS), max_size=4), max_size=6))
def test_any_jumble_is_read_in_order_or_refused(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "jumble.csv"
    path.write_text("\n".join(map(";".join, rows)), encoding="utf-8")
    try:
        days = [each.day for each in read_export(path, ExportOptions(), "level").observations]
    except InputError:
        return
    assert days
    assert days == sorted(set(days))
