"""Synthetic files in the layouts that survey and statistics programs save."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_array_equal

from fedss.errors import InputError
from fedss.tables.columns import column_names, read_columns
from fedss.tables.filemap import FileMap
from fedss.tables.schema import Column, Schema


def test_an_old_qualtrics_export_has_its_names_in_the_second_row(save):
    path = save("\ufeffV1,V2,Q1,\nResponseID,Finished,How many cups?,\nR_a,1,2,\nR_b,0,5,\n")
    found = read_columns([path], ["Finished", "Q1"])
    assert (found["Finished"].tolist(), found["Q1"].tolist()) == ([1, 0], [2, 5])


def test_a_surveymonkey_question_that_spans_columns_is_named_by_its_choices(read, save):
    path = save(
        "RespondentID,Which do you drink?,,Rank them,\n,Tea,Coffee,Tea,Coffee\n"
        "31,Tea,,1,2\n32,,Coffee,2,1\n"
    )
    assert column_names(path)[1:3] == ["Which do you drink? - Tea", "Which do you drink? - Coffee"]
    columns = Column("Which do you drink? - Tea", ("Tea", "No")), Column("Rank them - Coffee")
    assert_array_equal(read(path, Schema(columns))[0], [[0, 2], [np.nan, 1]])


def test_a_redcap_export_may_have_another_mark_in_each_column(read):
    text = 'record_id,height,bmi,note\n1,"1,54",22.1,"two\n\nlines"\n2,"1,80",.34,\n'
    rows, _ = read(text, Schema((Column("height"), Column("bmi"))))
    assert rows.tolist() == [[1.54, 22.1], [1.8, 0.34]]


def test_open_rows_need_no_map_for_labelled_checkboxes(save):
    path = save("n,Ill (choice=Gout),Ill (choice=Flu),Complete?,Complete?\n1,Gout,,a,a\n2,,,a,a\n")
    found = read_columns([path], ["Ill (choice=Gout)", "Ill (choice=Flu)"])
    assert [values.tolist() for values in found.values()] == [[1, 0], [0, 0]]


def test_a_file_with_no_header_needs_the_map_s(save):
    path = save("63.0,1.0,.7,?\n41.0,0.0,1.4,2.0\n")
    with pytest.raises(InputError, match="--map"):
        read_columns([path], ["d"])
    found = read_columns([path], file_map=FileMap(header=tuple("abcd")))
    assert_array_equal([found["c"], found["d"]], [[0.7, 1.4], [np.nan, 2]])


def test_stata_s_and_spss_s_own_missing_values_are_missing(tmp_path):
    pyreadstat.write_dta(
        pd.DataFrame({"x": ["a", 1.5, "z"]}), tmp_path / "a", missing_user_values={"x": ["a", "z"]}
    )
    pyreadstat.write_sav(
        pd.DataFrame({"x": [2500, 1.5, 0]}),
        tmp_path / "b",
        missing_ranges={"x": [0, {"lo": 2000, "hi": 3000}]},
    )
    assert_array_equal(read_columns([tmp_path])["x"], [np.nan, 1.5, np.nan] * 2)
