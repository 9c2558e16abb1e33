"""Every form of one small table reads as the clean one does."""

import csv
import gzip
import io
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
import xlwt
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from fedss.errors import InputError
from fedss.tables.columns import column_names, read_columns
from fedss.tables.formats import delimited, statfiles, workbooks
from fedss.tables.source import open_table

HEADER = "age,body_weight,pain,died\n"
BODY = "61,70.5,None,0\n45,,Très fort,1\n80,101.25,Mild,1\n33,58,Mild,0\n"
CLEAN = HEADER + BODY
RIGHT = [[61, 70.5, 1, 0], [45, np.nan, 2, 1], [80, 101.25, 0, 1], [33, 58, 0, 0]]
IMPORT_IDS = ",".join(['"{""ImportId"":""QID1""}"'] * 4) + "\n"


def each_line(template, text=CLEAN):
    return "".join(template.format(line, i or "") for i, line in enumerate(text.splitlines()))


def frame():
    return pd.read_csv(io.StringIO(CLEAN), keep_default_na=False, na_values=[""])


FORMS = {
    "clean": CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "bars": CLEAN.replace(",", "|"),
    "spaces": 'age body_weight pain died\n61 70.5 None 0\n45 NA "Très fort" 1\n'
    "80 101.25 Mild 1\n33 58 Mild 0\n",
    "sep line": "sep=:\n" + CLEAN.replace(",", ":"),
    "padded and quoted": each_line('"{}"\n').replace(",", '", "'),
    "title": "Ward 4, spring\n\n" + CLEAN,
    "padded title": "Ward 4,,,\nExported:,2024,,\n,,,\n" + CLEAN,
    "group names": "Body,,Course,\n" + CLEAN,
    "empty rows": CLEAN.replace("45,", "\n  \n,,,\n45,") + ",,,\n\n",
    "note below": CLEAN + "\nSource: ward 4, 2024\n(4 rows affected)\n",
    "padded note below": CLEAN + ",,,\nConfidential,,,\n",
    "totals": CLEAN + "Total,229.75,,2\n",
    "code fence": f"```csv\n{CLEAN}```\n",
    "Qualtrics": HEADER + "How old?,How heavy?,Any pain?,Alive?\n" + IMPORT_IDS + BODY,
    "SurveyMonkey": HEADER + "Open-Ended Response,Open-Ended Response,Response,Response\n" + BODY,
    "other names": " AGE ,Body Weight,Pain,died\xa0\n" + BODY,
    "other levels": CLEAN.replace("Mild,1", " MILD ,1.0").replace("è", "e\u0300"),
    "period after a level": CLEAN.replace("None", "None."),
    "ticks": CLEAN.replace(",0\n", ",FALSE\n").replace(",1\n", ",TRUE\n"),
    "R row column": each_line("{1},{0}\n"),
    "R row names": HEADER + each_line("{1},{0}\n").split("\n", 1)[1],
    "separator ends rows": HEADER + each_line("{},\n", BODY),
    "separator ends header": HEADER.replace("\n", ",\n") + BODY,
    "quoted line breaks": each_line('{},"a\n\n""b"",c"\n'),
    "inch marks": each_line("{},5'{}\"\n"),
    "wide digits": CLEAN.replace("61", "６１").replace("58", "5.8E1"),
} | {word: CLEAN.replace(",,", f",{word},") for word in ["NA", "NULL", ".", "?", "#N/A", " ", ".a"]}


@pytest.mark.parametrize("form", FORMS)
def test_a_text_file_reads_as_the_clean_one(read, form):
    assert_array_equal(read(FORMS[form])[0], RIGHT)


@pytest.mark.parametrize(
    "form", ["title", "padded title", "group names", "decimal commas", "Qualtrics", "R row column"]
)
def test_the_header_is_found_with_no_names_to_look_for(save, form):
    assert_array_equal(read_columns([save(FORMS[form])])["age"], [61, 45, 80, 33])


def test_a_header_with_gaps_is_not_passed_over_for_a_fuller_row(save):
    assert column_names(save("a,,c,d\n" + "x,y,z,w\n" * 5)) == ["a", "", "c", "d"]
    assert column_names(save(",x\n1,0.5\n2,0.7\n")) == ["", "x"]


def test_response_as_a_value_is_not_taken_for_a_header_row(save):
    path = save("arm,early,late\nA,Response,Response\nB,No response,Response\n")
    assert read_columns([path])["arm"].levels == ("A", "B")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_a_rare_sign_far_down_is_decoded(save, monkeypatch, encoding):
    monkeypatch.setattr(delimited, "PIECE_BYTES", 1000)
    path = save(("a,b\n" + "1,x\n" * 700 + "2,½\n").encode(encoding))
    assert read_columns([path])["b"].levels == ("x", "½")


# With a whole row's commas, a cell over two lines is refused as the work of stray quotes.
CELLS = st.text('a,"\n\r é', max_size=5).filter(lambda cell: cell.count(",") < 2)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.lists(CELLS, min_size=2, max_size=2), min_size=1),
    st.integers(2, 20),
    st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
)
def test_cells_and_row_numbers_survive_any_cut_into_pieces(save, monkeypatch, rows, size, quoting):
    monkeypatch.setattr(delimited, "PIECE_BYTES", 2 * size)
    rows = [[str(number), *row] for number, row in enumerate(rows, 2)]
    text = io.StringIO()
    csv.writer(text, quoting=quoting).writerows([["n", "x", "y"], *rows])
    found = [
        [str(number), *(cells[i].as_py() or "" for cells in block.columns[1:])]
        for block in open_table(save(text.getvalue()), ["n", "x", "y"]).blocks()
        for i, number in enumerate(block.rows)
    ]
    assert found == rows


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=300)
@given(st.text('ab1.,;"\n\r \t\0é', max_size=40))
def test_any_text_is_read_or_refused_with_a_message(save, text):
    try:
        columns = read_columns([save(text)])
    except InputError as error:
        assert "site.csv" in str(error)
    else:
        assert len({len(getattr(column, "codes", column)) for column in columns.values()}) <= 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "\n1,2,Mild,0,9\n" + BODY, "row 7 has 5 cells where the header has 4"),
        (CLEAN + "61,70", "row 6 has 2 cells"),
        (CLEAN + "61", "row 6 has 1 cell "),
        (CLEAN + "Ward five\n" + BODY, "row 6 has 1 cell "),
        (CLEAN + '61,70,Mild,"0\n' + BODY, "row 6: a cell starts with a double quote"),
        (CLEAN + '61,70,"Mild,0\n61,70,"None",0\n', "row 6: a cell starts with a double quote"),
        (BODY, "has no header(?s:.*)header = "),
        (HEADER, "no rows"),
        ("", "is empty"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\x01", "not a table|not text"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cut-off gzip"),
        (b"PK\x03\x04 cut short", "cannot be read as a workbook"),
        (b"PAR1\x15 cut short", "cannot be read as Parquet"),
        (b"HEADER RECORD*******LIBRARY", "cut short"),
        (b"$FL2 cut short", "cannot be read as a .sav"),
    ],
)
def test_a_broken_file_is_refused_with_its_place(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize("start", ["", CLEAN])
def test_an_endless_line_is_refused(read, start):
    with pytest.raises(InputError, match="longer than 8 MB"):
        read(gzip.compress(start.encode()) + gzip.compress(b"7" * 2**20) * 1000)


def test_an_empty_folder_or_an_absent_file_is_refused(read, tmp_path):
    with pytest.raises(InputError, match="holds no table"):
        read(tmp_path)
    with pytest.raises(InputError, match="No such file"):
        read(tmp_path / "absent.csv")


@pytest.mark.parametrize(
    "convert",
    [
        lambda table: table,
        lambda table: table.astype({"pain": "category", "died": bool, "age": "Int16"}),
        lambda table: table.assign(age=["61", 45, 80.0, 33]).set_index("pain"),
        lambda table: pl.from_pandas(table).with_columns(pl.col("pain").cast(pl.Categorical)),
        lambda table: pa.concat_tables([pa.table(table)[:1], pa.table(table)[1:]]),
    ],
)
def test_a_data_frame_reads_as_the_file(read, convert):
    assert_array_equal(read(convert(frame()))[0], RIGHT)


def write_xls(table, path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("data")
    for i, row in enumerate([list(table), *table.fillna({"body_weight": -1}).values.tolist()]):
        for j, cell in enumerate(row):
            sheet.write(i, j, "" if cell == -1 else cell)
    book.save(path)


@pytest.mark.parametrize(
    "write",
    [
        lambda table, path: table.to_parquet(path),
        lambda table, path: table.to_excel(path, engine="openpyxl", startrow=2, startcol=1),
        write_xls,
        pyreadstat.write_sav,
        pyreadstat.write_dta,
        pyreadstat.write_xport,
    ],
)
def test_a_binary_format_is_known_by_its_content(read, tmp_path, monkeypatch, write):
    monkeypatch.setattr(statfiles, "block_rows", lambda width: 1)
    write(pd.concat([frame()] * 3), tmp_path / "export")
    assert_array_equal(read(tmp_path / "export")[0], RIGHT * 3)


def test_value_labels_and_declared_missing_values_are_applied(read, tmp_path):
    pyreadstat.write_sav(
        frame().assign(pain=[1, 3, 2, 2], body_weight=[70.5, 999, 101.25, 58], age=[3, 2, 4, 1]),
        tmp_path / "site.sav",
        variable_value_labels={
            "pain": {1: "none", 2: "mild", 3: "très fort"},
            "died": {0: "alive", 1: "dead"},
            "age": {1: "33", 2: "45", 3: "61", 4: "80"},
        },
        missing_ranges={"body_weight": [999]},
    )
    assert_array_equal(read(tmp_path / "site.sav")[0], RIGHT)


@pytest.fixture
def book(tmp_path):
    def write(cells=(), **sheets):
        book = openpyxl.Workbook()
        for name, text in sheets.items():
            sheet = book.create_sheet(name)
            for row in csv.reader(io.StringIO(text)):
                sheet.append(row)
        for place in cells:
            sheet[place] = cells[place]
        book.save(tmp_path / "site.xlsx")
        return tmp_path / "site.xlsx"

    return write


def test_the_sheet_is_the_one_with_the_columns_or_the_one_in_the_map(read, book):
    assert_array_equal(read(book(notes="About this file", data=CLEAN))[0], RIGHT)
    path = book(old=HEADER + "50,60,Mild,0", new=CLEAN)
    with pytest.raises(InputError, match='several sheets: "old", "new"'):
        read(path)
    assert_array_equal(read(path, map='sheet = "New"')[0], RIGHT)


def test_a_formula_error_is_not_silently_missing(read, book):
    with pytest.raises(InputError, match='row 3: "body_weight" is "#DIV/0!"'):
        read(book({"B3": "#DIV/0!"}, data=CLEAN))


def test_a_workbook_too_large_to_hold_is_refused(read, book, monkeypatch):
    with pytest.raises(InputError, match="spans more than"):
        read(book({"XFD1048576": 1}, data=CLEAN))
    monkeypatch.setattr(workbooks, "MAX_UNPACKED_BYTES", 2**20)
    with zipfile.ZipFile(path := book(data=CLEAN), "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", bytes(2**20))
    with pytest.raises(InputError, match="unpacks to more than"):
        read(path)


def test_a_plain_csv_imports_no_heavy_library(save):
    script = """
import sys
from fedss.tables import columns, public, rows, schema, writing
path = sys.argv[1]
found, _ = public.read_public(path, public.infer_columns(path, exclude=["y", "who"])[0])
list(rows.RowReader(path, schema.Schema((*found, schema.Column("y", ("0", "1"))), "who")))
columns.read_columns([path])
batches = writing.with_predictions(path, found, lambda x, _: {"prediction": x[:, 0]})
writing.write_csv(batches, path + ".out")
print({"pandas", "polars", "scipy", "pyreadstat", "charset_normalizer"} & set(sys.modules))
"""
    path = save('x,g,who,y\n-1.5,"=a,b",07,0\nNA,c,8,1\n,,,\n2,c,9,\n')
    assert subprocess.check_output([sys.executable, "-c", script, path], text=True) == "set()\n"
