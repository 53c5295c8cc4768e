import io
import re
from contextlib import suppress
from datetime import date
from zipfile import ZipFile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

from prefect_pulse.errors import InputError
from prefect_pulse.metrics.exports.reading import read_export
from prefect_pulse.workflow.metric import ExportOptions

SHEET = "xl/worksheets/sheet2.xml"


def parts_of(values, number_format, left=2):
    """A table on the second sheet, below and beside empty cells, and next to a column that is no percentage."""
    workbook, saved = Workbook(), io.BytesIO()
    sheet = workbook.create_sheet("Days")
    sheet.append([])
    sheet.append([None] * left + ["Date", "Position", "CTR"])
    for day, value in enumerate(values, 1):
        sheet.append([None] * left + [date(2024, 3, day), 0.5, value])
        sheet.cell(sheet.max_row, left + 3).number_format = number_format
    workbook.save(saved)
    with ZipFile(saved) as parts:
        return {name: parts.read(name) for name in parts.namelist()}


def read(folder, parts, column="CTR"):
    with ZipFile(folder / "export.xlsx", "w") as file:
        for name, content in parts.items():
            file.writestr(name, content)
    return [it.value for it in read_export(folder / "export.xlsx", ExportOptions(column=column), "rate").observations]


@pytest.mark.parametrize("number_format", ["0%", "0.00%", "0.0 %;[Red]-0.0 %"])
def test_a_percentage_reads_as_it_does_in_the_sheets_csv(tmp_path, number_format):
    parts = parts_of([0.0254, 0.07, 1, 0, "3.5%"], number_format)

    assert read(tmp_path, parts) == [2.54, 7, 100, 0, 3.5]
    assert read(tmp_path, parts, "Position") == [0.5] * 5


@pytest.mark.parametrize("number_format", ['0.00"%"', r"0.00\%", "0.00_%", "General"])
def test_a_percent_sign_that_is_only_decoration_scales_nothing(tmp_path, number_format):
    assert read(tmp_path, parts_of([2.54], number_format)) == [2.54]


def test_a_percentage_is_found_where_cells_do_not_name_their_places_and_tags_have_a_prefix(tmp_path):
    parts = parts_of([0.0254, 0.07], "0%", left=0)
    unplaced = re.sub(rb'<c r="\w+"', b"<c", parts[SHEET])
    parts[SHEET] = re.sub(rb"<(/?)(?=\w)", rb"<\1x:", unplaced).replace(b"xmlns=", b"xmlns:x=")

    assert read(tmp_path, parts) == [2.54, 7]


def test_text_is_read_from_the_table_of_shared_strings_where_excel_keeps_it(tmp_path):
    parts = parts_of([0.0254], "0%")
    parts[SHEET] = parts[SHEET].replace(b'"inlineStr"><is><t>CTR</t></is>', b'"s"><v>1</v>')
    parts["xl/sharedStrings.xml"] = b"<sst>\n<si><t/></si><si><r><t>Click</t></r><r><t> rate</t></r></si></sst>"

    assert read(tmp_path, parts, "Click rate") == [2.54]


def test_a_workbook_of_another_kind_is_refused_with_the_way_to_save_it(tmp_path):
    with pytest.raises(InputError, match="Save it as CSV, or as xlsx"):
        read(tmp_path, {"mimetype": b"application/vnd.oasis.opendocument.spreadsheet", "content.xml": b"<a/>"})


WHOLE = parts_of([0.0254, "n/a", 3], "0%")
ATTRIBUTES = [
    (name, *value.span())
    for name, content in WHOLE.items()
    if re.search("sheet2|workbook|styles|shared", name)
    for value in re.finditer(rb'(?<==")[^":]*(?=")|(?<=<v>)[^<]*', content)
]


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(
    st.sampled_from(ATTRIBUTES), st.sampled_from([b"", b"0", b"-1", b"NaN", b"1e400", b"9" * 30, b"ZZZZ9", b"s", b"<"])
)
def test_a_damaged_workbook_gives_real_numbers_or_is_refused(tmp_path_factory, place, damage):
    name, start, end = place
    with suppress(InputError):
        values = read(tmp_path_factory.getbasetemp(), WHOLE | {name: WHOLE[name][:start] + damage + WHOLE[name][end:]})
        assert all(abs(value) < float("inf") for value in values)
