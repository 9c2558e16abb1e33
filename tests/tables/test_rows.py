import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from fedss.errors import InputError
from fedss.tables.formats import delimited
from fedss.tables.rows import RowReader
from fedss.tables.schema import Column
from tests.tables.conftest import predicting

HEADER = "age,body_weight,pain,died\n"
GOOD = "50,70,Mild,0\n"
Y = Column("y", (), 0, 10)


def test_findings_count_the_usable_rows_in_the_study_s_spellings(read, monkeypatch):
    monkeypatch.setattr(delimited, "PIECE_BYTES", 64)
    rows, findings = read(HEADER + GOOD * 37 + "70,,none,1\n60,,odd,1\n60,70,,1\n90,70,Mild,\n")
    assert (len(rows), findings.rows) == (41, 40)
    assert findings.as_json()["columns"] == {
        "age": {"missing": 0, "mean": 51, "outside": 0},
        "body_weight": {"missing": 2, "mean": 70, "outside": 0},
        "pain": {"missing": 1, "levels": {"Mild": 37, "None": 1, "Très fort": 0}, "unknown": 1},
        "died": {"missing": 0, "levels": {"0": 37, "1": 3}, "unknown": 0},
    }
    for fact in "Left out 1 row", "From row 40", '"odd"', 'never "Très fort"', "mean 55":
        assert fact in findings.as_text()


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ("50,70,Mold,0\n", 'row 96: "pain" has 6 of 100 .*"Mold"'),
        ("50,70,Mild,2\n", 'row 96: "died" has 6 of 100 .*"2"'),
        ("50,7000{},Mild,0\n", 'row 96: "body_weight" has 6 of 100 values far outside'),
    ],
)
def test_more_than_five_percent_of_odd_values_stop_the_site(read, bad, message):
    bad = [bad.format(digit) for digit in range(6)]
    notes = read(HEADER + GOOD * 95 + "".join(bad[:5]))[1].notes
    assert any("5 of 100" in note for note in notes)
    with pytest.raises(InputError, match=message):
        read(HEADER + GOOD * 94 + "".join(bad))


def test_a_sparse_column_whose_values_are_all_unknown_stops_the_site(read):
    with pytest.raises(InputError, match="5 of 5 values"):
        read(HEADER + "50,70,,0\n" * 200 + "50,70,Leicht,0\n" * 5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("age,body_wieght,pain,died\n" + GOOD, 'nearest to "body_weight" is "body_wieght"'),
        ("age,Age,body_weight,pain,died\n1," + GOOD, "more than once, as columns 1 and 2"),
        ("a,b,c,d\n" + GOOD, "none of the columns"),
        (HEADER + "50,70,Mild,\n", "no usable row"),
    ],
)
def test_a_file_that_cannot_serve_the_study_is_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_names_that_differ_in_digits_or_are_both_declared_stay_apart(read):
    schema = predicting((Column("Q1_1"), Column("x"), Column("X")), Y)
    assert read("Q11,q1.1,X,x,y\n1,2,3,4,5\n", schema)[0].tolist() == [[2, 4, 3, 5]]


def test_pounds_are_flagged_and_an_empty_column_is_reported(read):
    notes = read(HEADER + "".join(f",{155 + i},Mild,0\n" for i in range(20)))[1].notes
    assert '"age" is empty here.' in notes
    assert any(note.startswith('Check the unit of "body_weight"') for note in notes)


def test_a_dictionary_s_range_is_checked_without_a_mean(read):
    schema = predicting((Column("x", (), 40, 150),), Y)
    assert read("x,y\n70,1\n", schema)[1].notes == []
    assert "outside 40 to 150" in read("x,y\n170,1\n", schema)[1].notes[0]


def test_a_column_that_is_constant_in_the_public_rows_stops_no_site(read):
    rows, findings = read("x,y\n0,1\n5000,1\n", predicting((Column("x", (), 0, 0, 0, 0),), Y))
    assert rows[1, 0] == 5000 and "public mean of 0" in findings.notes[0]


def test_a_skewed_column_of_few_public_rows_allows_for_its_tail(read):
    text = "x,y\n" + "2,1\n" * 9 + "30,1\n"
    assert read(text, predicting((Column("x", (), 0, 10, 1.5, 2),), Y))[1].rows == 10
    for mean, sd in (5, 2), (1.5, 1):  # not skewed; and with its tail seen
        with pytest.raises(InputError, match="far outside"):
            read(text, predicting((Column("x", (), 0, 10, mean, sd),), Y))


def test_outcomes_outside_the_range_are_counted(read):
    _, findings = read("x,y\n1,-2\n1,5\n1,12\n", predicting((Column("x"),), Y))
    assert findings.notes == ["Clipped 2 outcomes to the range 0 to 10."]


def test_a_declared_level_is_never_missing(read):
    schema = predicting((Column("x", ("EU", "NA", "Aa", "AA")),), Y)
    assert_array_equal(read("x,y\nNA,1\nNULL,1\nAA,1\n", schema)[0][:, 0], [1, np.nan, 3])


def test_digits_are_not_guessed_to_mean_no_and_yes(read):
    with pytest.raises(InputError, match="levels = "):
        read("x,y\n1,1\n", predicting((Column("x", ("no", "yes")),), Y))


def people(source):
    reader = RowReader(source, predicting((Column("x"),), Y, "who"))
    return [person for rows in reader for person in rows.persons.to_pylist()]


def test_a_person_has_one_spelling_whatever_the_block(save):
    assert people(save("who,x,y\n12,1,1\n007,1,1\nAb-01,1,1\n,1,\n")) == ["12", "007", "Ab-01"]
    assert people(save("who,x,y\n 12 ,1,1\n12.0,1,1\nAb-01 ,1,1\n")) == ["12", "12", "Ab-01"]
    assert people(pd.DataFrame({"who": [12.0, 1e15], "x": 1, "y": 1})) == ["12", str(10**15)]


@pytest.mark.parametrize("twins", [("7", "007"), ("3aB", "3Ab"), ("12.1", "12.10"), ("a b", "ab")])
def test_identifiers_that_may_be_one_person_or_two_are_refused(save, twins):
    with pytest.raises(InputError, match='both "{}" and "{}"'.format(*twins)):
        people(save("who,x,y\nother,1,1\n{},1,1\n{},1,1\n".format(*twins)))


@pytest.mark.parametrize("nobody", ["", " ", "NA"])
def test_a_usable_row_must_name_its_person(save, nobody):
    with pytest.raises(InputError, match='row 3: "who" is empty'):
        people(save(f"who,x,y\n1,1,1\n{nobody},1,1\n"))


def test_redcap_s_repeated_records_need_a_person_column(read, save):
    text, schema = (
        "who,redcap_event_name,x,y\n1,first,1,1\n2,first,1,1\n",
        predicting((Column("x"),), Y),
    )
    assert read(text, schema)[1].rows == 2
    with pytest.raises(InputError, match=r'row 4: "who" repeats(?s:.*)person = "who"'):
        read(text + "1,second,1,1\n", schema)
    assert people(save(text + "1,second,1,1\n")) == ["1", "2", "1"]


@pytest.mark.parametrize(
    ("cells", "map"),
    [(("1", "0"), None), (("Checked", "Unchecked"), None), (("Asthma", ""), 'checkboxes="labels"')],
)
@pytest.mark.parametrize("levels", [(), ("0", "1")])
def test_an_unticked_redcap_box_is_zero(read, cells, map, levels):
    schema = predicting((Column("ill___1", levels),), Y)
    rows, _ = read("ill___1,y\n{},1\n{},1\n".format(*cells), schema, map)
    assert rows[:, 0].tolist() == [1, 0]


def test_the_map_gives_names_levels_codes_and_units(read):
    rows, findings = read(
        "61;70500;k;nein\n999;-1;L;ja\n>89;?;9;ja\n",
        map="""
        header = ["Alter", "body_weight", "pain", "died"]
        missing = [999]
        [columns.age]
        name = "Alter"
        levels = { ">89" = 90 }
        [columns.body_weight]
        factor = 0.001
        offset = 1
        missing = [-1]
        [columns.pain]
        levels = { K = "None", L = "Mild" }
        missing = [9]
        [columns.died]
        levels = { nein = 0, ja = 1 }
        [columns.height]
        factor = 100
        """,
    )
    assert_array_equal(rows, [[61, 71.5, 1, 0], [np.nan, np.nan, 0, 1], [90, np.nan, np.nan, 1]])
    assert "[columns.height] was not used" in findings.notes[-1]


def test_a_site_can_confirm_values_far_from_the_public_ones(read):
    rows, _ = read(HEADER + "50,300,Mild,0\n", map="columns.body_weight.confirmed = true")
    assert rows[0, 1] == 300


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sheet = Patients", "not valid TOML"),
        ("colums.age.name = 'a'", '"colums" is no setting'),
        ("columns.age.factor = 'ten'", "factor cannot be 'ten'"),
        ("columns.age.factor = nan", "factor cannot be nan"),
        ("columns.age = 3", "must be a section"),
        ("columns.pain.levels.Mild = 'L'", '"L", which is no level'),
        ("columns.age.name = 'body_weight'", "both"),
        ("version = 2", "upgrade"),
    ],
)
def test_a_mistake_in_the_map_is_named(read, text, message):
    with pytest.raises(InputError, match=message):
        read(HEADER + GOOD, map=text)
