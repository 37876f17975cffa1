"""A cell is read as the sheet shows it, or named in an error. It never passes for an empty one."""

import datetime as dt
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
import xlsxwriter
import xlwt
from numpy.testing import assert_allclose
from openpyxl.worksheet.formula import ArrayFormula

import backsolve as bs

ODS = """<office:document-content xmlns:office="{0}office:1.0" xmlns:table="{0}table:1.0" xmlns:text="{0}text:1.0">
<office:body><office:spreadsheet><table:table table:name="notes"><table:table-row>
<table:table-cell table:formula="of:=1" table:number-rows-spanned="9"/></table:table-row></table:table>
<table:table table:name="data">{1}</table:table></office:spreadsheet></office:body></office:document-content>"""


def write_xlsx(rows, merged=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for area in merged:
        book.active.merge_cells(area)
    book.save("in.xlsx")
    return "in.xlsx"


def write_xlsxwriter(rows):
    with xlsxwriter.Workbook("in.xlsx") as book:
        sheet = book.add_worksheet()
        for i, row in enumerate(rows):
            sheet.write_row(i, 0, row)
    return "in.xlsx"


def write_xls(rows, merged=()):
    book = xlwt.Workbook()
    sheet = book.add_sheet("data")
    for i, row in enumerate(rows):
        for k, value in enumerate(row):
            sheet.write(i, k, xlwt.Formula(value[1:]) if str(value).startswith("=") else value)
    for left, top, right, bottom in map(openpyxl.utils.range_boundaries, merged):
        sheet.merged_ranges.append((top - 1, bottom - 1, left - 1, right - 1))
    book.save("in.xls")
    return "in.xls"


def write_ods(rows):
    """A pair is a cell's attributes and contents."""

    def cell(value):
        if isinstance(value, int):
            value = f'office:value-type="float" office:value="{value}"', ""
        elif isinstance(value, str) and value.startswith("="):
            value = f'table:formula="of:{value}"', ""
        elif isinstance(value, str):
            value = 'office:value-type="string"', f"<text:p>{value}</text:p>"
        return "<table:table-cell {}>{}</table:table-cell>".format(*value or ("", ""))

    body = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
    body += '<table:table-row table:number-rows-repeated="1048000">'
    body += '<table:table-cell table:number-columns-repeated="16000"/></table:table-row>'
    with zipfile.ZipFile("in.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", ODS.format("urn:oasis:names:tc:opendocument:xmlns:", body))
    return "in.ods"


def edit_sheet(old, new):
    with zipfile.ZipFile("in.xlsx") as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    sheet = parts["xl/worksheets/sheet1.xml"]
    assert old in sheet
    with zipfile.ZipFile("in.xlsx", "w") as archive:
        for name, text in (parts | {"xl/worksheets/sheet1.xml": sheet.replace(old, new)}).items():
            archive.writestr(name, text)


def run(shell, command, name):
    shell.ok(f"{command} add.npz {name} -o out.parquet")
    return pd.read_parquet("out.parquet")


@pytest.mark.parametrize("name", ["in.xlsx", "in.ods"])
def test_the_merged_cells_of_a_pandas_index(shell, name):
    frame = pd.DataFrame({"lot": list("aaab"), "strength": [7, 7, 9, 9], "water": [1, 2, 3, 4], "n": 0})
    frame.set_index(["lot", "strength", "water"]).to_excel(name)
    written = run(shell, "invert", name)
    assert list(written["lot"]) == list("aaab")
    assert_allclose(written["cement"], [6, 5, 6, 5], atol=1e-4)


@pytest.mark.parametrize("write", [write_xlsx, write_xls])
def test_cells_merged_down_and_across(shell, write):
    rows = [["Mixes"], ["id", "cement", "water"], [1, 2], [2], [3, 4, 5], [], [4, None, 1]]
    written = run(shell, "predict", write(rows, ["A1:C1", "B3:C4", "A5:A6", "B5:B6", "C5:C6"]))
    assert list(written["id"]) == [1, 2, 3, 4]
    assert_allclose(written["strength"], [4, 4, 9, float("nan")])


def test_a_column_that_is_two_cells_wide_is_one_column(shell):
    rows = [["cement", "strength", None, "water"], *([k, 2 * k, None, k % 3] for k in range(12))]
    write_xlsx(rows, [f"B{i}:C{i}" for i in range(1, 14)])
    shell.ok("fit in.xlsx --outputs strength --hidden 2 --max-epochs 2 -o net.npz")
    assert bs.load("net.npz").input_names == ("cement", "water")


def test_a_value_that_a_merged_cell_hides_is_not_read(shell):
    tall = 'office:value-type="float" office:value="7" table:number-rows-spanned="2"', ""
    assert list(run(shell, "invert", write_ods([["id", "strength"], [1, tall], [2, 3]]))["strength"]) == [7, 7]


@pytest.mark.parametrize("write", [write_xlsx, write_xlsxwriter, write_xls, write_ods])
@pytest.mark.parametrize("command", ["invert add.npz {} -o out.csv", "fit {} --outputs strength -o net.npz"])
@pytest.mark.parametrize(
    ("rows", "place"),
    [
        ([[], ["water", "strength"], [1, 2], [2, "=A4*2"]], "row 4, column 'strength'"),
        ([["strength", "water"], [1, "=A2*2"], [2, "=A3*2"]], "row 2, column 'water'"),
        ([["water", "strength"], [1, 2], ["=A2", "=B2"]], "row 3, column"),
        ([["strength", "=A1"], [1, 2]], "row 1"),
    ],
)
def test_a_formula_with_no_stored_value_is_named(shell, write, command, rows, place):
    message = shell.error(command.format(write(rows)))
    assert place in message
    assert "formula with no stored value" in message


def test_an_array_formula_reaches_its_other_cells(shell):
    write_xlsx([["id", "note", "strength"], [1, ArrayFormula("B2:C2", "=A2*{1,2}")]])
    assert "row 2, column 'strength': '=A2*{1,2}' is a formula" in shell.error("invert add.npz in.xlsx -o out.csv")


def test_cells_need_no_addresses(shell):
    write_xlsxwriter([["id", "strength"], [1, "=A2"]])
    for address in ("2", "A2", "B2"):
        edit_sheet(f' r="{address}"', "")
    assert "row 2, column 'strength'" in shell.error("invert add.npz in.xlsx -o out.csv")


def test_stored_values_of_formulas_are_read(shell):
    write_xlsxwriter([["id", "strength"], [1, "=A2*7"], [2, "=A3*0"], [3, '=""']])
    edit_sheet("A2*7</f><v>0", "A2*7</f><v>7")
    edit_sheet('"B4"><f>""</f><v>0', '"B4" t="str"><f>""</f><v>')
    assert_allclose(run(shell, "invert", "in.xlsx")["strength"], [7, 0, float("nan")])
    seven = 'table:formula="of:=7" office:value-type="float" office:value="7"', "<text:p>7</text:p>"
    name = write_ods([["id", "strength"], [1, seven], [2, ('table:formula="of:=T(1)"', "<text:p/>")]])
    assert_allclose(run(shell, "invert", name)["strength"], [7, float("nan")])


def test_a_formula_that_is_not_needed_passes_as_its_text(shell):
    write_xlsx([["strength", "cost"], [7, "=A2*2"]])
    assert "column 'cost': formulas with no stored value" in shell.ok("invert add.npz in.xlsx -o out.parquet").err
    assert list(pd.read_parquet("out.parquet")["cost"]) == ["=A2*2"]


@pytest.mark.parametrize("stored", ["", 'office:value-type="float" office:value="0"'])
@pytest.mark.parametrize("error", ["#N/A", "#DIV/0!", "Err:502"])
def test_an_error_in_an_ods_file_is_named_whatever_it_stores(shell, stored, error):
    write_ods([["id", "strength"], [1, (f'table:formula="of:=1/0" {stored}', f"<text:p>{error}</text:p>")]])
    assert f"row 2, column 'strength': '{error}' is not" in shell.error("invert add.npz in.ods -o out.csv")


def test_durations_times_and_dates_pass_through(shell):
    hour, day = dt.timedelta(hours=1), dt.datetime(2024, 3, 3)
    rows = [[1.5 * hour, 30 * hour, dt.time(1, 30), day], [-hour, "never", dt.time(1, 30, 0, 500000), day + hour]]
    write_xlsx([["cement", "water", "took", "cure", "at", "made"], *([1, 2, *row] for row in rows)])
    shell.ok("predict add.npz in.xlsx -o out.csv")
    assert Path("out.csv").read_text().replace('"', "").splitlines()[1:] == [
        "1,2,1:30:00,30:00:00,01:30:00,2024-03-03 00:00:00,3",
        "1,2,-1:00:00,never,01:30:00.500000,2024-03-03 01:00:00,3",
    ]
    written = run(shell, "predict", "in.xlsx")
    assert (list(written["took"]), list(written["made"])) == ([1.5 * hour, -hour], [day, day + hour])
    write_ods([["strength", "cure"], [1, ('office:value-type="time" office:time-value="PT30H00M00S"', "")]])
    assert list(run(shell, "invert", "in.ods")["cure"]) == [30 * hour]
