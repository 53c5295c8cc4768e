"""Exports that a simpler reading would get wrong without a word."""

from datetime import date

import pytest
from openpyxl import Workbook

from prefect_pulse.errors import InputError
from prefect_pulse.metrics.exports.reading import read_export
from prefect_pulse.metrics.series import daily
from prefect_pulse.workflow.metric import ExportOptions

FIRST, SECOND = date(2026, 3, 13), date(2026, 3, 14)


@pytest.fixture
def read(tmp_path):
    def read(*lines, **options):
        (tmp_path / "export.csv").write_text("\n".join(lines), encoding="utf-8")
        return read_export(tmp_path / "export.csv", ExportOptions(column="N", **options), "flow").observations

    return read


@pytest.fixture
def read_sheet(tmp_path):
    def read(*rows, percent=()):
        workbook = Workbook()
        for row in (["Date", "N", "Other"], *rows):
            workbook.worksheets[0].append(row)
        for cell in percent:
            workbook.worksheets[0][cell].number_format = "0.0%"
        workbook.save(tmp_path / "export.xlsx")
        return read_export(tmp_path / "export.xlsx", ExportOptions(column="N"), "flow").observations

    return read


def totals(observations):
    return daily(observations, "flow")


@pytest.mark.parametrize("period", ["March 2026", "2026-03", "Q1 2026", "2026-W11"])
def test_the_subtotal_of_a_period_is_not_counted_among_its_days(read, period):
    assert totals(read("Date,N", "2026-03-13,5", "2026-03-14,7", f"{period},12")) == {FIRST: 5, SECOND: 7}


def test_a_month_is_not_given_up_for_one_of_its_days(read):
    with pytest.raises(InputError, match='line 2: "2026-02" overlaps other rows, and is more than their sum'):
        read("Date,N", "2026-02,2800", "2026-02-28,100", "2026-03-01,90")


def test_a_quarter_is_not_added_to_its_first_month_and_a_month_with_no_days_stays(read):
    found = read("Date,N", "Jan 2026,1", "Feb 2026,2", "2026-03-13,5", "Q1 2026,8")
    assert totals(found) == {date(2026, 1, 1): 1, date(2026, 2, 1): 2, FIRST: 5}


@pytest.mark.parametrize("labels", [[], ["Via"]])
@pytest.mark.parametrize("word", ["Summe", "Total ", "Total: Account", "Итого", "All", "(All)", "All channels"])
def test_a_days_own_total_is_not_added_to_its_parts(read, word, labels):
    rows = [f"2026-03-13,{word},5", "2026-03-13,a,2", "2026-03-13,b,3", "2026-03-14,a,7", f"2026-03-14,{word},7"]
    assert totals(read("Date,Via,N", *rows, labels=labels)) == {FIRST: 5, SECOND: 7}


@pytest.mark.parametrize("word", ["All", "Media", "Total: $4", "Total Recall"])
def test_a_part_that_only_sounds_like_a_total_is_added(read, word):
    assert totals(read("Date,Via,N", "2026-03-13,a,2", "2026-03-13,b,3", f"2026-03-13,{word},4")) == {FIRST: 9}


@pytest.mark.parametrize("labels", [[], ["Region", "City"]])
@pytest.mark.parametrize("above", [[], ["2026-03-13,Total World,,5", "2026-03-14,Total World,,7"]])
def test_a_pivot_tables_named_subtotals_are_not_added_to_their_parts(read, labels, above):
    rows = ["2026-03-13,EU,Rome,2", "2026-03-13,EU,Oslo,3", "2026-03-13,EU Total,,5"]
    rows += ["2026-03-14,US,Reno,7", "2026-03-14,US Total,,7"]

    assert totals(read("Date,Region,City,N", *rows, *above, labels=labels)) == {FIRST: 5, SECOND: 7}


def test_a_sum_that_is_a_little_off_is_neither_added_nor_dropped(read):
    rows = ["2026-03-13,a,5", "2026-03-13,b,7", "2026-03-13,All,12", "2026-03-14,a,1", "2026-03-14,b,2"]

    with pytest.raises(InputError, match=r"line 2: .* near the sum of the rest, but do not always equal it"):
        read("Date,Via,N", *rows, "2026-03-14,All,4")


def test_a_row_with_a_blank_label_is_a_part_of_its_day(read):
    found = read("Date,Via,N", "2026-03-13,a,2", "2026-03-13,,2", "2026-03-14,,7", labels=["Via"])

    assert totals(found) == {FIRST: 4, SECOND: 7}
    assert [each.labels for each in found] == [(("Via", "(none)"),), (("Via", "a"),), ()]


def test_blank_labels_that_roll_up_every_day_are_its_totals(read):
    rows = ["2026-03-13,a,2", "2026-03-13,b,3", "2026-03-13,,5", "2026-03-14,a,7", "2026-03-14,,7"]
    assert totals(read("Date,Via,N", *rows, labels=["Via"])) == {FIRST: 5, SECOND: 7}


@pytest.mark.parametrize("lines", [("Week,N", "2026-02,5", "2026-14,7"), ("KW;N", "02/2026;5", "14/2026;7")])
def test_a_numbered_week_is_not_taken_for_a_month(read, lines):
    assert totals(read(*lines)) == {date(2026, 1, 5): 5, date(2026, 3, 30): 7}


def test_of_two_tables_side_by_side_a_value_takes_the_dates_of_its_own(read):
    found = read("Date,Clicks,,Sold on,N", "2025-01-20,1,,2026-03-13,5", "2025-01-21,2,,2026-03-14,7")
    assert totals(found) == {FIRST: 5, SECOND: 7}


@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_exports_joined_end_to_end_are_read_as_one(read, mark):
    found = read(f"{mark}Made,N,M", "2026-03-13,5,1", f"{mark}Made,M,N", "2026-03-13,1,5", "2026-03-14,1,7")
    assert totals(found) == {FIRST: 5, SECOND: 7}


def test_the_apostrophe_that_guards_a_sign_is_no_part_of_the_number(read):
    assert totals(read("Date,N", "2026-03-13,'-5", "2026-03-14,7")) == {FIRST: -5, SECOND: 7}


def test_a_fraction_among_percentages_is_refused(read, read_sheet):
    assert totals(read("Date,N", "2026-03-13,0.5%", "2026-03-14,0")) == {FIRST: 0.5, SECOND: 0}
    with pytest.raises(InputError, match=r'line 3: "0.031" in "N" is a fraction among percentages'):
        read("Date,N", "2026-03-13,2.5%", "2026-03-14,0.031")
    with pytest.raises(InputError, match=r"line 3: .* is a percentage among fractions"):
        read_sheet([FIRST, 0.025], [SECOND, 0.031], percent=["B3"])


def test_dates_that_a_spreadsheet_half_converted_are_refused(read_sheet):
    rest = [["13/03/2026", 5], ["14/03/2026", 7]]

    assert min(totals(read_sheet([date(2026, 3, 12), 1], *rest))) == date(2026, 3, 12)
    with pytest.raises(InputError, match='line 2: "2026-12-03" seems to have its day and month swapped'):
        read_sheet([date(2026, 12, 3), 1], *rest)


def test_a_formula_with_no_saved_result_is_not_a_missing_value(read_sheet):
    assert totals(read_sheet([FIRST, 5, "=B2"], [SECOND, 7], ["Total", "=SUM(B2:B3)"])) == {FIRST: 5, SECOND: 7}
    with pytest.raises(InputError, match=r"line 3: .*open and save the workbook"):
        read_sheet([FIRST, 5], [SECOND, "=B2+2"])


@pytest.mark.parametrize(
    ("lines", "joined"),
    [
        (["Date,N,Note", "2026-03-13,987", "2026-03-14,1,234", "2026-03-15,5,rain"], "1,234"),
        (["Date,N,Note", "2026-03-13,987,", "2026-03-14,$1,234.50,"], r"\$1,234.50"),
        (["Date,M,N,Note", "2026-03-13,987,5", "2026-03-14,1,234,7"], "1,234"),
        (["Date,N,Note", "2026-03-13,3,", "2026-03-14,2,5,"], "2,5"),
    ],
)
def test_a_number_that_its_comma_splits_is_not_read_as_its_first_part(read, lines, joined):
    with pytest.raises(InputError, match=rf'line 3: "{joined}" may be one number or two.*Put quotes'):
        read(*lines)


@pytest.mark.parametrize(
    "lines",
    [
        ["Date,N,M", "2026-03-13,5,120", "2026-03-14,7,250"],
        ["Date,N,M", "2026-03-13,5", "2026-03-14,3,250", "2026-03-14,4,45"],
        ["Date,N,M", "2026-03-13,5,12", "2026-03-14,7,25,"],
        ["Date,N,M,Note", "2026-03-13,5,340", "2026-03-14,7,410,launch"],
        ["Date;N;M", "2026-03-13;5", "2026-03-14;7;250"],
    ],
)
def test_two_numbers_side_by_side_stay_two(read, lines):
    assert totals(read(*lines)) == {FIRST: 5, SECOND: 7}


def test_bytes_are_not_taken_for_billions(read):
    assert totals(read("Date,N", "2026-03-13,2B", "2026-03-14,2.1B")) == {FIRST: 2e9, SECOND: 2.1e9}
    with pytest.raises(InputError, match='line 2: "500B" in "N" could be bytes or billions'):
        read("Date,N", "2026-03-13,500B", "2026-03-14,1.2K")


def test_fiscal_years_are_not_taken_for_months(read):
    assert min(totals(read("Date,N", "2010-11,5", "2010-12,7"))) == date(2010, 11, 1)
    with pytest.raises(InputError, match='line 2: "2009-10" seems to be a fiscal year'):
        read("Date,N", "2009-10,5", "2010-11,7")


def test_thousands_that_a_spreadsheet_took_for_decimals_are_refused_until_confirmed(read, read_sheet):
    resaved = ("Date,N", "2026-03-13,987", "2026-03-14,1.234", "2026-03-15,1.05")

    assert totals(read(*resaved, decimal="."))[SECOND] == 1.234
    assert totals(read_sheet([FIRST, 987.5], [SECOND, 1.234]))[SECOND] == 1.234
    for whole, value in ((100, 1.234), (120, 99.987)):
        assert totals(read_sheet([FIRST, whole], [SECOND, value]))[SECOND] == value
    for misread in (lambda: read(*resaved), lambda: read_sheet([FIRST, 987], [SECOND, 1.234])):
        with pytest.raises(InputError, match=r'line 3: 1.234 in "N" stands among whole hundreds, and may be 1234'):
            misread()
