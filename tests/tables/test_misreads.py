"""Files that could be read wrongly without a word."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

from fedss.errors import InputError
from fedss.tables.columns import read_columns
from fedss.tables.filemap import FileMap
from fedss.tables.formats import delimited
from fedss.tables.public import infer_columns
from fedss.tables.schema import Column, Schema

X = Schema((Column("x"),))


def column(values):
    return "x,n\n" + "".join(f"{value},1\n" for value in values)


@pytest.mark.parametrize("place", [0, 1, 2])
@pytest.mark.parametrize("apart", [1, 4])
def test_two_stray_quotes_swallow_no_rows(read, place, apart):
    rows = [["a", "b", "c", "1"] for _ in range(8)]
    rows[1][place], rows[1 + apart][place] = '"tall', '6"'
    with pytest.raises(InputError, match=f"row 3: a double quote in column {place + 1}"):
        read("p,q,r,x\n" + "".join(",".join(row) + "\n" for row in rows), X)


@pytest.mark.parametrize("opening", ['"tall, thin', '"tall,thin'])
@pytest.mark.parametrize("between", [0, 3])
def test_a_separator_after_a_stray_quote_does_not_hide_it(read, opening, between):
    with pytest.raises(InputError, match="row 2: a double quote in column 3"):
        read(f"x,n,note\n1,1,{opening}\n" + "2,1,so\n" * between + '3,1,6"\n4,1,so\n', X)


def test_the_last_rows_between_stray_quotes_do_not_pass_for_a_note(read):
    with pytest.raises(InputError, match="row 3 has 1 cell"):
        read('p,x,r\na,1,b\n"a,2,so tall\na,3,6"\n', X)


def test_an_address_over_several_lines_is_one_cell(read):
    assert len(read('x,home,n\n1,"4 Elm St, Apt 2, Hull\nUK, Europe",2\n', X)[0]) == 1


@pytest.mark.parametrize(
    ("separator", "cells"),
    [
        (",", ["1", "2", '"2,1"']),
        ("\t", ["1", "2", "1,2"]),
        (";", ["0", "1", "2", "0,1", "0,2"]),
        (",", ["1", '"2,4"']),
        (";", ["1", "2", "3", "3,1", "1,2"]),
        ("\t", ["1", "1,2,4", "2,4"]),
    ],
)
def test_select_all_answers_are_levels_and_no_decimals(read, save, separator, cells):
    text = f"x{separator}n\n" + "".join(f"{cell}{separator}1\n" for cell in cells * 3)
    assert len(infer_columns(save(text), ["x"])[0][0].levels) == len(cells)
    with pytest.raises(InputError, match="select-all"):
        read(text, X)


@pytest.mark.parametrize("cells", [["1,5", "2,5", "5"], ["1,3", "1,7", "2", "2,3"], ["0,5", "2,4"]])
def test_half_stars_and_grades_are_decimals(read, cells):
    rows, _ = read("x;n\n" + "".join(f"{cell};1\n" for cell in cells), X)
    assert rows.ravel().tolist() == [float(cell.replace(",", ".")) for cell in cells]


@pytest.mark.parametrize("separator", ",\t")
def test_half_stars_are_decimals_without_semicolons_too(read, separator):
    rows = (f'"{cell}"{separator}1\n' for cell in ["1,5", "2,5", "4"])
    assert read(f"x{separator}n\n" + "".join(rows), X)[0].ravel().tolist() == [1.5, 2.5, 4]


def test_one_person_s_cell_settles_no_decimal_mark(read):
    text = "x;n\n" + "1.100;1\n" * 5 + "0.5;2\n"
    with pytest.raises(InputError, match="decimal mark or a thousands separator"):
        read(text, X)
    assert read(text + "0.25;3\n", X)[0][0] == 1.1
    with pytest.raises(InputError, match="decimal mark or a thousands separator"):
        read(text + "0.25;2\n", Schema(X.columns, "n"))


@pytest.mark.parametrize(
    ("low", "high", "usual", "pile"),
    [(20, 89, range(18, 95), -9), (20, 89, range(18, 93), 99), (0, 4, range(5), -1),
     (1, 5, range(1, 6), 9), (90, 180, range(90, 180), 0), (0, 1, range(2), 8)],
)  # fmt: skip
def test_a_pile_outside_the_range_stops_the_site(read, low, high, usual, pile):
    values = [*np.resize(usual, 400), *[pile] * 6]
    with pytest.raises(InputError, match=f'row 402: "x" is {pile} in 6 rows'):
        read(column(values), Schema((Column("x", (), low, high),)))


@pytest.mark.parametrize("codes", [[-9, -8], [-2, -1], [997, 998, 999]])
def test_neighbouring_codes_do_not_hide_each_other(read, codes):
    content, schema = column([*range(80)] * 5 + codes * 5), Schema((Column("x", (), 0, 80),))
    with pytest.raises(InputError, match=f"in {5 * len(codes)} rows") as stop:
        read(content, schema)
    assert np.nanmean(read(content, schema, str(stop.value).split("`")[1])[0]) == 39.5


def test_a_pile_in_the_public_rows_is_pointed_out(save):
    assert not infer_columns(save(column([*range(-9, 100)] * 6)), ["x"])[1]
    [note] = infer_columns(save(column([*range(20, 80)] * 2 + [-9] * 5)), ["x"])[1]
    assert "-9 in 5 rows" in note and "`columns.x.missing = [-9]`" in note


@pytest.mark.parametrize(
    ("low", "high", "values"),
    [
        (0, 4, [0, 1, 2, 3, 4, 5, 5, 6] * 10),
        (18, 89, [*range(18, 90), *[90] * 20]),
        (0, 200, [0, 100, 200, 300] * 10),
        (-8, 8, [*range(-12, 12)] * 10),
        (3, 30, [*range(-6, 30)] * 10),
    ],
)
def test_a_tail_a_top_code_and_a_further_dose_are_no_piles(read, low, high, values):
    assert read(column(values), Schema((Column("x", (), low, high),)))[1].rows == len(values)


@pytest.mark.parametrize(
    "again", ["x,n\n", "\ufeffx,n\n", '\ufeff"x","n"\n', "X,N\n", " x, n\n", "x,n\n\nx,n\n"]
)
def test_a_repeated_header_is_skipped(read, monkeypatch, again):
    monkeypatch.setattr(delimited, "PIECE_BYTES", 16)
    rows, findings = read(column(range(9)) + again + "9,1\n", X)
    assert rows.ravel().tolist() == list(range(10)) and "header" in findings.notes[0]


def test_a_repeated_header_in_another_order_is_refused(read):
    with pytest.raises(InputError, match="row 3 is the header again, in another order"):
        read("x,g,h\n1,a,b\nx,h,g\n2,b,a\n", X)


def test_a_subtotal_is_no_person_but_a_declared_level_is(read):
    text = "kind,x\nPartial,1\nTotal,2\nPartial,3\nTotal,\n"
    with pytest.raises(InputError, match="row 3 looks like totals"):
        read(text, X)
    assert len(read(text, Schema((Column("kind", ("Partial", "Total")), Column("x"))))[0]) == 4


def test_kobo_s_groups_are_passed_over_but_a_ratio_is_not(read):
    assert read("intro/about/x,intro/y\n1,2\n", X)[0].tolist() == [[1]]
    with pytest.raises(InputError, match="more than once"):
        read("a/x,b/x\n1,2\n", X)
    with pytest.raises(InputError, match="no column"):
        read("w,w/x\n1,2\n", X)


def test_a_value_kept_as_a_formula_is_the_value(read):
    assert read('x,n\n="53",1\n"=""007""",1\n="",1\n', X)[0].ravel()[:2].tolist() == [53, 7]


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        ("<h1>Report</h1><table><tr><td>x</td></tr></table>", "HTML"),
        ("\n<!DOCTYPE html>\n<table><tr><td>x</td></tr></table>", "HTML"),
        ('<table border="1"><tr><td>x</td></tr></table>'.encode("utf-16"), "HTML"),
        ('<?xml version="1.0"?>\n<Workbook/>', "is XML"),
        ("<rows>\n <row><x>1</x></row>\n</rows>", "is XML"),
        ('[\n {"x": 1}\n]', "is JSON"),
        ('{"x":1}\n{"x":2}\n', "is JSON"),
    ],
)
def test_a_document_is_named_for_what_it_is(read, content, kind):
    with pytest.raises(InputError, match=kind):
        read(content, X)


def test_a_parquet_file_s_checksums_are_verified(read, tmp_path):
    options = {"write_page_checksum": True, "compression": None, "write_statistics": False}
    pq.write_table(pa.table({"x": [1.5, 2.5]}), tmp_path / "a", **options)
    content = (tmp_path / "a").read_bytes()
    with pytest.raises(InputError, match="cannot be read as Parquet"):
        read(content.replace(np.float64(2.5).tobytes(), np.float64(7.5).tobytes()), X)


def test_another_code_page_is_noted_until_the_map_names_it(save):
    path = save(column(["dříve", "nikdy"]).encode("cp1250"))
    assert "Windows-1252" in infer_columns(path, ["x"])[1][0]
    columns, notes = infer_columns(path, ["x"], file_map=FileMap(encoding="cp1250"))
    assert (columns[0].levels, notes) == (("dříve", "nikdy"), [])


def test_an_error_about_levels_names_the_assumed_encoding(read):
    with pytest.raises(InputError, match="assumed to be Windows-1252"):
        read(column(["été"]).encode("cp1252"), Schema((Column("x", ("a", "b")),)))


def test_a_stray_byte_garbles_nobody_s_level_however_rare(read):
    content = column(["léger", *["fort"] * 999]).encode() + "léger,é\n".encode("cp1252")
    with pytest.raises(InputError, match='row 2: "x" is "lÃ©ger", which is "léger"'):
        read(content, Schema((Column("x", ("fort", "léger")),)))


@pytest.mark.parametrize("encoding", ["base64", "no such"])
def test_the_map_s_encoding_must_be_one(read, encoding):
    with pytest.raises(InputError, match="encoding cannot be"):
        read(column([1]), X, f'encoding = "{encoding}"')


def test_intervals_of_a_data_frame_are_their_text():
    frame = pd.DataFrame({"x": pd.cut([1, 3, 9], [0.5, 2.5, 4.5])})
    labels = read_columns([frame])["x"]
    assert labels.levels == ("(0.5, 2.5]", "(2.5, 4.5]")
    assert_array_equal(labels.codes, [0, 1, -1])
