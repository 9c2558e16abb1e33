"""Codes that mean no value, in files that do not declare them."""

import numpy as np
import pandas as pd
import pyreadstat
from numpy.testing import assert_array_equal

from fedss.tables.columns import read_columns


def test_an_impossible_date_in_another_column_stops_nothing(tmp_path):
    frame = pd.DataFrame({"age": [61.0, 45.0], "left": [22000.0, 9999999.0]})
    pyreadstat.write_dta(frame, path := tmp_path / "a.dta", variable_format={"left": "%td"})
    assert_array_equal(read_columns([path], ["age"])["age"], [61, 45])


def test_a_code_labelled_as_no_answer_is_no_age(tmp_path):
    labels = {"age": {99: "Refused", -1: "Don't know", 89: "89 or older"}}
    frame = pd.DataFrame({"age": [61, 99, -1, 89]})
    pyreadstat.write_dta(frame, path := tmp_path / "a.dta", variable_value_labels=labels)
    assert_array_equal(read_columns([path])["age"], [61, np.nan, np.nan, 89])
