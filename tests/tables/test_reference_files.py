"""Files as other programs really saved them."""

from collections import Counter

import numpy as np
import pytest

from fedss.errors import InputError
from fedss.tables.columns import column_names, read_columns
from fedss.tables.filemap import FileMap

HEART = "age sex cp trestbps chol fbs restecg thalach exang oldpeak slope ca thal num"
WHITE = "Race (Select all that apply) (choice=White)"


@pytest.mark.parametrize(
    ("file", "name", "rows", "total", "missing"),
    [
        ("stats/sample_missing.sav", "mynum", 7, 0.9, 2),
        ("stats/sample.dta", "mynum", 5, 0.9, 0),
        ("stats/sample.xpt", "mynum", 5, 0.9, 0),
        ("stats/missing_test.dta", "var1", 1, 0, 1),
        ("stats/missing_test.sas7bdat", "var8", 1, 0, 1),
        ("stats/missing_test.sas7bdat", "var9", 1, 1, 0),
        ("stats/expected/sample.csv", "mynum", 5, 0.9, 0),
        ("stats/expected/sample_missing.csv", "mynum", 7, 0.9, 2),
        ("stats/expected/sample_missing_user.csv", "mynum", 7, 2499.9, 0),
        ("stats/expected/missing_unformatted.csv", "var1", 1, 0, 1),
        ("qualtrics/sample.csv", "Duration (in seconds)", 1, 38, 0),
        ("qualtrics/sample_legacy.csv", "Q1", 1, 2, 0),
        ("qualtrics/sample_legacy.csv", "Finished", 1, 1, 0),
        ("redcap/simple.csv", "weight", 5, 240, 0),
        ("redcap/simple.csv", "race___5", 5, 4, 0),
        ("redcap/simple_labels_rebuilt.csv", WHITE, 5, 4, 0),
        ("redcap/longitudinal.csv", "age", 18, 44, 15),
        ("redcap/repeating_instruments.csv", "bp_systolic", 6, 447, 2),
        ("redcap/decimal_comma.csv", "weight", 4, 313.9, 0),
        ("redcap/decimal_comma.csv", "bmi", 4, 99.6, 0),
        ("surveymonkey/StarWars_first100.csv", 9, 100, 384, 15),
        ("heart/processed.cleveland.data", "ca", 303, 201, 4),
        ("heart/processed.hungarian.data", "chol", 294, 67980, 23),
        ("heart/processed.switzerland.data", "ca", 123, 8, 118),
        ("heart/processed.va.data", "chol", 200, 34498, 7),
    ],
)
def test_numbers_match_the_known_sums(reference_data, file, name, rows, total, missing):
    path, file_map = reference_data / "formats" / file, None
    if file.startswith("heart"):
        with pytest.raises(InputError, match="--map"):
            read_columns([path], [name])
        file_map = FileMap(header=tuple(HEART.split()))
    name = column_names(path)[name] if isinstance(name, int) else name
    values = read_columns([path], [name], file_map=file_map)[name]
    assert (len(values), np.isnan(values).sum()) == (rows, missing)
    assert np.nansum(values) == pytest.approx(total)


@pytest.mark.parametrize(
    ("file", "name", "counts"),
    [
        ("stats/sample_missing.sav", "mylabl", {"Male": 3, "Female": 2, None: 2}),
        ("stats/sample.dta", "myord", {"low": 3, "medium": 1, "high": 1}),
        ("qualtrics/sample_legacy.csv", "Q2", {"Hello World!": 1}),
        ("redcap/simple_labels_rebuilt.csv", "Gender", {"Male": 3, "Female": 2}),
        ("surveymonkey/steak-risk-survey.csv", "Gender", {"Female": 268, "Male": 246, None: 36}),
        ("surveymonkey/StarWars_first100.csv", "Gender", {"Male": 95, None: 5}),
    ],
)
def test_labels_match_the_known_counts(reference_data, file, name, counts):
    labels = read_columns([reference_data / "formats" / file], [name])[name]
    assert Counter([*labels.levels, None][code] for code in labels.codes) == counts
