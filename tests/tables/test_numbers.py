from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from fedss.errors import InputError
from fedss.tables.columns import read_columns, stream_columns
from fedss.tables.filemap import FileMap
from fedss.tables.formats import delimited


@pytest.fixture
def numbers(save):
    def read(cells, beside="7", separator="\t", file_map=None):
        path = save(f"x{separator}y\n" + "".join(f"{cell}{separator}{beside}\n" for cell in cells))
        return read_columns([path], ["x"], numbers=["x"], file_map=file_map)["x"].tolist()

    return read


@pytest.mark.parametrize(
    ("cells", "beside", "right"),
    [
        (["1,234", "0,5"], "7.5", [1.234, 0.5]),
        (["1,234", "70.5"], "7,5", [1234, 70.5]),
        (["1,234", "1,234,567"], "7", [1234, 1234567]),
        (["1.234", "1.234,5"], "7", [1234, 1234.5]),
        (["1,234", "2"], "7,5", [1.234, 2]),
        (["1,234", "52,000"], "7.5", [1234, 52000]),
        (["1.234", "52.000", "800"], "7,5", [1234, 52000, 800]),
        (["1.234", "2"], "7", [1.234, 2]),
        (["1 234,5", "1\u202f000", "−3"], "7", [1234.5, 1000, -3]),
        (["1'234.5", ".5", "+2"], "7", [1234.5, 0.5, 2]),
        (["Checked", "Unchecked"], "7", [1, 0]),
    ],
)
def test_the_column_and_then_the_file_settle_the_decimal_mark(numbers, cells, beside, right):
    assert numbers(cells, beside) == right


@pytest.mark.parametrize(
    ("cells", "beside", "message"),
    [
        (["5", "1,234"], "7", 'row 3: "x" is "1,234", which may have a decimal mark'),
        (["5", "1,234"], "7.5", "may have a decimal mark"),
        (["1,5", "1.234"], "7", "may have a decimal mark"),
        (["1.5", "2.5", "3,5"], "7", 'row 4: "x" is "3,5", but the column\'s decimal mark'),
        (["5", "<10"], "7", 'row 3: "x" is "<10", which is not a number'),
        (["5", "15-Oct"], "7", "into a date"),
        (["5", "inf"], "7", "not a finite number"),
        (["5", "1e999"], "7", "row 3"),
        (["5", "None"], "7", "not a number"),
        (["5", "TRUE"], "7", "not a number"),
        (["5", "(3)"], "7", "not a number"),
        (["5", "1_000"], "7", "not a number"),
    ],
)
def test_a_doubtful_number_is_refused_with_its_row(numbers, cells, beside, message):
    with pytest.raises(InputError, match=message):
        numbers(cells, beside)


def test_points_among_semicolons_need_the_map_where_they_may_group_thousands(numbers):
    with pytest.raises(InputError, match="decimal = "):
        numbers(["1.234", "800"], separator=";")
    assert numbers(["1.234", "800"], separator=";", file_map=FileMap(decimal=",")) == [1234, 800]


def test_a_cell_far_down_settles_the_mark_of_earlier_blocks(numbers, monkeypatch):
    monkeypatch.setattr(delimited, "PIECE_BYTES", 64)
    assert numbers(["1,234"] + ["5"] * 300 + ["0,5"])[0] == 1.234


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.integers(-(10**9), 10**9), min_size=1), st.sampled_from([",.", ".,", " ,"]))
def test_grouped_amounts_read_back_in_each_convention(numbers, cents, marks):
    cells = [f"{cent / 100:,.2f}".translate(str.maketrans(",.", marks)) for cent in cents]
    assert numbers(cells) == [cent / 100 for cent in cents]


def test_types_are_settled_over_all_sources(save):
    first, second = save("k,x\n1,1\n2,2.5\n", "a.csv"), save('X;K\n3,5;b\n;"B"\n1;c\n', "b.csv")
    found = read_columns([first, second])
    assert_array_equal(found["x"], [1, 2.5, 3.5, np.nan, 1])
    assert (found["k"].levels, found["k"].codes.tolist()) == (("1", "2", "b", "c"), [0, 1, 2, 2, 3])


def test_identifiers_keep_their_case_and_zeros(save):
    path = save("who,x\n007,1\n7,1\n7.0,1\nNA,1\naB,1\n Ab ,1\n")
    for found in read_columns([path], text=["WHO"]), *stream_columns([path], text=["WHO"]):
        assert found["WHO"].levels == ("007", "7", "aB", "Ab")
        assert found["WHO"].codes.tolist() == [0, 1, 1, -1, 2, 3]


@pytest.mark.parametrize("marks", [",.", ".,", "\u202f,", "'."])
def test_grouping_is_read_and_checked_in_every_block(numbers, monkeypatch, marks):
    monkeypatch.setattr(delimited, "PIECE_BYTES", 64)
    cells = ["1,234.5", "NA", "-12,000", "7"] * 30
    good, bad = (
        [c.translate(str.maketrans(",.", marks)) for c in cells + last]
        for last in ([], ["12,34.5"])
    )
    assert_array_equal(numbers(good), [1234.5, np.nan, -12000, 7] * 30)
    with pytest.raises(InputError, match="row 122"):
        numbers(bad)


def test_a_database_s_decimals_are_numbers_whatever_the_text_beside_them():
    table = pa.table({"x": [Decimal("1.234"), Decimal("2.500")], "y": ["1,5", "2,5"]})
    assert read_columns([table])["x"].tolist() == [1.234, 2.5]
