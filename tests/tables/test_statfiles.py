"""Codes that mean no value, in files that do not declare them."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_array_equal

from fedss.errors import InputError
from fedss.tables.columns import read_columns
from fedss.tables.schema import Column, Schema


def test_an_impossible_date_in_another_column_stops_nothing(tmp_path):
    frame = pd.DataFrame({"age": [61.0, 45.0], "left": [22000.0, 9999999.0]})
    pyreadstat.write_dta(frame, path := tmp_path / "a.dta", variable_format={"left": "%td"})
    assert_array_equal(read_columns([path], ["age"])["age"], [61, 45])


def test_a_long_file_keeps_each_row_together(tmp_path):
    number = np.arange(50_001.0)
    word = np.where(number < 30_000, "", np.char.add("w", (number % 7).astype(int).astype(str)))
    frame = pd.DataFrame({"row": number, "odd": np.where(number % 2, number, np.nan), "word": word})
    pyreadstat.write_sav(frame, tmp_path / "a.sav")
    found = read_columns([tmp_path / "a.sav"], text=["word"])
    assert_array_equal(found["row"], number)
    assert_array_equal(found["odd"], frame.odd)
    assert_array_equal(np.array([*found["word"].levels, ""])[found["word"].codes], word)


def test_a_code_labelled_as_no_answer_is_no_age(tmp_path):
    labels = {"age": {99: "Refused", -1: "Don't know", 89: "89 or older"}}
    frame = pd.DataFrame({"age": [61, 99, -1, 89]})
    pyreadstat.write_dta(frame, path := tmp_path / "a.dta", variable_value_labels=labels)
    assert_array_equal(read_columns([path])["age"], [61, np.nan, np.nan, 89])


def labelled(path, values, labels):
    frame = pd.DataFrame({"x": values})
    pyreadstat.write_sav(frame, path / "a.sav", variable_value_labels={"x": labels})
    return path / "a.sav"


@pytest.mark.parametrize(
    ("labels", "right"),
    [
        ({-3: "不知道", 98: "Ne sait pas", 999: "999. Rechazo"}, [np.nan, 2, np.nan, np.nan]),
        ({-3: "links", 3: "rechts", 98: "98 und älter", 999: "k. A."}, [-3, 2, 98, np.nan]),
    ],
)
def test_a_code_is_known_by_its_shape_in_any_language(tmp_path, labels, right):
    assert_array_equal(read_columns([labelled(tmp_path, [-3, 2, 98, 999], labels)])["x"], right)


@pytest.mark.parametrize(
    "labels", [{8: "weiß nicht"}, {1: "nie", 7: "immer", 8: "weiß nicht", 9: "verweigert"}]
)
def test_a_labelled_code_next_to_a_scale_is_no_end_of_it(tmp_path, labels):
    path = labelled(tmp_path, [*range(1, 8), *labels], labels)
    with pytest.raises(InputError, match='is 8, which is labelled "weiß nicht"'):
        read_columns([path])


def test_any_other_labelled_code_outside_the_range_stops_the_site(read, tmp_path):
    path = labelled(tmp_path, [1, 2, 3, 4, 5] * 20 + [8], {1: "nie", 5: "immer", 8: "weiß nicht"})
    schema = Schema((Column("x", (), 1, 5),))
    with pytest.raises(InputError, match='row 101: "x" is 8, which is labelled "weiß nicht"'):
        read(path, schema)
    with pytest.raises(InputError, match=r'row 101: "x" is 8, which .* stands apart'):
        read_columns([path])
    assert np.nanmax(read(path, schema, "columns.x.missing = [8]")[0]) == 5


def test_a_second_data_set_is_not_read_as_rows(tmp_path):
    pyreadstat.write_xport(pd.DataFrame({"x": [1.0] * 10}), path := tmp_path / "a.xpt")
    path.write_bytes(path.read_bytes() + path.read_bytes()[240:])
    with pytest.raises(InputError, match="holds 2 data sets"):
        read_columns([path])
