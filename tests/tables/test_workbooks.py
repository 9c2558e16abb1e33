"""What a sheet's values leave out: hidden rows, percent formats, and formulas with no result."""

import zipfile

import openpyxl
import pytest
import xlwt

from fedss.errors import InputError
from fedss.tables.columns import read_columns
from fedss.tables.schema import Column, Schema

PERCENT, FRACTION = (Schema((Column("x", (), 0, high),)) for high in (100, 1))


@pytest.fixture(params=["xlsx", "xls"])
def book(request, tmp_path):
    """A table from B3 of the second sheet. `percent` and `hidden` count its rows from 0."""

    def write(values, percent=(), hidden=(), style="0.0%"):
        rows = [["note", "x"], *([f"n{i}", value] for i, value in enumerate(values))]
        if request.param == "xls":
            book = xlwt.Workbook()
            book.add_sheet("cover").row(3).hidden = True
            sheet = book.add_sheet("data")
            for i, (note, value) in enumerate(rows, -1):
                sheet.write(i + 3, 1, note)
                sheet.write(i + 3, 2, value, xlwt.easyxf("", style if i in percent else None))
                sheet.row(i + 3).hidden = i in hidden
        else:
            book = openpyxl.Workbook()
            book.active.row_dimensions[4].hidden = True
            sheet = book.create_sheet("data")
            for i, (note, value) in enumerate(rows, -1):
                sheet.cell(i + 4, 2, note)
                sheet.cell(i + 4, 3, value).number_format = style if i in percent else "General"
                sheet.row_dimensions[i + 4].hidden = i in hidden
        book.save(tmp_path / "site")
        return tmp_path / "site"

    return write


def test_hidden_rows_stop_the_reading_until_the_map_says(read, book):
    assert len(read(book([1, 2, 3]), PERCENT)[0]) == 3
    path = book([1, 2, 3], hidden=[1])
    with pytest.raises(InputError, match="row 5 is hidden"):
        read(path, PERCENT)
    assert read(path, PERCENT, 'hidden_rows = "skip"')[0].tolist() == [[1], [3]]
    assert read(path, PERCENT, 'hidden_rows = "read"')[0].tolist() == [[1], [2], [3]]


def test_a_hidden_header_is_no_fault(read, book):
    assert len(read(book([1, 2], hidden=[-1]), PERCENT)[0]) == 2


@pytest.mark.parametrize("schema", [PERCENT, FRACTION])
@pytest.mark.parametrize("percent", [[0], [1]])
def test_percent_cells_beside_plain_ones_stop_the_reading(read, book, schema, percent):
    with pytest.raises(InputError, match="percent format"):
        read(book([0.24, 0.5], percent), schema)


def test_the_unit_reads_percent_cells_as_they_are_shown(read, book):
    rows, _ = read(book([0.24, 50, 0.071], [0, 2]), PERCENT, 'columns.x.unit = "%"')
    assert rows.ravel().tolist() == [24, 50, 7.1]


def test_a_whole_column_of_percentages_is_fractions_only_where_the_study_s_are(read, book):
    path = book([0.24, "NA", 0.5], [0, 1, 2])
    assert read(path, FRACTION)[0][::2].ravel().tolist() == [0.24, 0.5]
    with pytest.raises(InputError, match="expects no fractions"):
        read(path, PERCENT)


def test_a_percent_sign_that_is_only_printed_scales_nothing(read, book):
    assert read(book([24, 50], [0], style='0"%"'), PERCENT)[0].tolist() == [[24], [50]]


@pytest.mark.parametrize(
    ("saved", "right"), [("<v />", None), ("", None), ("<v>0</v>", None), ("<v>4</v>", 4)]
)
def test_a_formula_needs_its_saved_result(tmp_path, saved, right):
    book = openpyxl.Workbook()
    for row in ["x", "y"], [1, 2], [2, "=2*A3"], ["Total", "=SUM(B2:B3)"]:
        book.active.append(row)
    book.save(tmp_path / "draft.xlsx")
    with (
        zipfile.ZipFile(tmp_path / "draft.xlsx") as old,
        zipfile.ZipFile(path := tmp_path / "site.xlsx", "w") as new,
    ):
        for name in old.namelist():
            text = old.read(name).decode().replace("<v></v>", "<v />").replace("<v/>", "<v />")
            new.writestr(name, text.replace("A3</f><v />", f"A3</f>{saved}"))
    assert read_columns([path], ["x"])["x"].tolist() == [1, 2]
    if right:
        assert read_columns([path])["y"].tolist() == [2, right]
    else:
        with pytest.raises(InputError, match='row 3: "y" is a formula with no saved result'):
            read_columns([path])
