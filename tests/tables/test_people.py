"""A person's rows are known as one person's, and a weight is never in doubt."""

import numpy as np
import pandas as pd
import pytest

from fedss.errors import InputError
from fedss.tables.filemap import FileMap
from fedss.tables.formats import delimited
from fedss.tables.identifiers import is_survey_weight
from fedss.tables.public import infer_columns
from fedss.tables.rows import RowReader
from fedss.tables.schema import Column, Schema

X = Schema((Column("x"),))
WEIGHTED = Schema((Column("x"), Column("w", (), 0.5, 10)), weights="w")


def table(name, cells):
    return f"x,{name}\n" + "".join(f"1,{cell}\n" for cell in cells)


NAMES = (
    "id|ID|patient_id|PatientNo|Patient #|record_id|Record ID|subject|USUBJID|participant code|MRN"
    "|Medical Record Number|respondent_id|id_patient|study_id|intro/pid|_uuid|NHS number"
    "|emr_patient_id|patient.id.x|MRN_hash|subject_ref"
)


@pytest.mark.parametrize("name", NAMES.split("|"))
def test_a_column_that_names_a_person_must_not_repeat(read, monkeypatch, name):
    monkeypatch.setattr(delimited, "PIECE_BYTES", 64)
    cells = [f"a-long-identifier-{i}" for i in range(30)] + ["", "", "NA", "NA"]
    assert read(table(name, cells), X)[1].rows == 34
    with pytest.raises(InputError, match=f'row 36: "{name}" repeats, as in row 5'):
        read(table(name, [*cells, " A-long-identifier-3"]), X)


@pytest.mark.parametrize(
    "name",
    [
        "ward",
        "ward_id",
        "doctor_id",
        "site_no",
        "household_id",
        "case",
        "no_of_patients",
        "response_code",
    ],
)
def test_a_repeating_ward_or_doctor_is_no_fault(read, name):
    assert read(table(name, [1, 2, 3, 4] * 5), X)[1].rows == 20


@pytest.mark.parametrize(("name", "cells"), [("STUDYID", ["AB-1"]), ("patient", ["in", "out"])])
def test_a_kind_is_no_person(read, name, cells):
    assert read(table(name, cells * 12), X)[1].rows == 12 * len(cells)


@pytest.mark.parametrize("cells", [["S1"], [1, 2]])
def test_a_file_of_one_or_two_subjects_is_no_kind(read, cells):
    with pytest.raises(InputError, match="repeats"):
        read(table("subject", cells * 12), X)


def test_a_person_is_found_again_in_another_table_of_another_format(read, save):
    with pytest.raises(InputError, match=r"row 2: \"ID\" repeats, as in .*site\.csv, row 3"):
        read([save(table("id", ["1", "007"])), pd.DataFrame({"x": 1, "ID": [0.5, 7.0]})], X)


def test_the_map_s_person_column_holds_whatever_the_study_says(save):
    path = save("x,visit,mrn\n1,1,a\n1,2,a\n")
    for person in None, "visit", "absent":
        [rows] = RowReader(path, Schema(X.columns, person), FileMap(person="MRN"))
        assert rows.persons.to_pylist() == ["a", "a"]


def test_a_patient_may_not_be_two_of_the_study_s_people(read):
    assert read("x,who,mrn\n1,1,a\n1,1,a\n1,2,b\n", Schema(X.columns, "who"))[1].rows == 3
    with pytest.raises(InputError, match=r'row 3: "mrn" repeats.*two people'):
        read("x,who,mrn\n1,1,a\n1,2,a\n", Schema(X.columns, "who"))


def test_open_rows_may_repeat(save):
    assert len(next(iter(RowReader(save(table("id", [1, 1])), X, private=False))).values) == 2


def test_a_long_record_number_has_one_spelling_whatever_its_neighbours():
    [rows] = RowReader(pd.DataFrame({"x": 1, "who": [1.2e15, 0.5]}), Schema(X.columns, "who"))
    assert rows.persons.to_pylist() == ["1200000000000000", "0.5"]


@pytest.mark.parametrize(
    ("weight", "message"), [("", "missing"), ("-1", "negative"), ("10.5", "10.5, above")]
)
def test_a_weight_that_cannot_be_used_stops_the_site_with_its_row(read, weight, message):
    with pytest.raises(InputError, match=f'row 3: the weight "w" is {message}'):
        read(table("w", [1, weight]), WEIGHTED)


def test_zero_weights_pass_and_large_ones_are_capped_only_on_the_map_s_word(read):
    assert read(table("w", [0] * 9 + [5]), WEIGHTED)[1].notes == []
    rows, findings = read(table("w", [1, 400]), WEIGHTED, "columns.w.confirmed = true")
    assert rows[:, 1].tolist() == [1, 10] and "Capped 1 weight at 10." in findings.notes


@pytest.mark.parametrize(
    ("name", "median", "spread", "is_weight"),
    [
        ("WTMEC2YR", 30_000, 0.9, True),
        ("sampling_weight", 70, 0.2, True),
        ("pweight", 3, 0.2, True),
        ("weight", 0.9, 0.45, True),
        ("weight", 3000, 0.7, True),
        ("weight", 75, 0.2, False),
        ("wt", 170, 0.25, False),
        ("weight", 3300, 0.15, False),
        ("weight", 3.3, 0.15, False),
        ("birth_weight", 1, 0.3, False),
    ],
)
def test_a_survey_s_weight_is_no_default_predictor_and_a_body_s_is(name, median, spread, is_weight):
    values = median * np.random.default_rng(0).lognormal(0, spread, 300)
    frame = pd.DataFrame({"x": np.arange(300) % 7, name: values.round(2)})
    columns, notes = infer_columns(frame)
    assert (len(columns), len(notes)) == ((1, 1) if is_weight else (2, 0))
    assert len(infer_columns(frame, ["x", name])[0]) == 2


def test_a_declared_range_tells_the_two_kinds_of_weight_apart():
    ranges = [(0, 50_000), (0.05, 12), (30, 250), (300, 6000), (0.4, 6)]
    found = [is_survey_weight(Column("weight", (), *bounds)) for bounds in ranges]
    assert found == [True, True, False, False, False]
