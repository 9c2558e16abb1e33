"""What programs and people put around a table, and what only looks so."""

import pytest

from fedss.errors import InputError
from fedss.tables.columns import column_names, read_columns
from fedss.tables.public import read_dictionary

TABLE = "who,age,dose\nAnn,61,2\nBo,45,4\n"


def ages(path):
    return read_columns([path], ["age"], numbers=["age"])["age"].tolist()


@pytest.mark.parametrize("margin", ["", ","])
@pytest.mark.parametrize(
    "below",
    [
        "Summe,106,6",
        "Total (n=2),106,6",
        "Mean,53,3\nSD,11,1\nMax,61,4",
        ",,\nMin,45,2\nMax,61,4",
        ",,\nExported by:,admin,\nDate:,2024-01-05,",
        ",,\nSource: our registry,,",
    ],
)
def test_summaries_and_notes_under_a_table_are_no_rows(save, margin, below):
    assert ages(save("".join(f"{margin}{line}\n" for line in (TABLE + below).split("\n")))) == [
        61,
        45,
    ]


def test_a_last_row_named_like_a_statistic_is_data(save):
    assert ages(save(TABLE + "Max,30,1\n")) == [61, 45, 30]


def test_a_dictionary_may_end_with_a_column_named_total(save):
    columns = read_dictionary(save("name,min,max\nage,0,99\ntotal,0,30\n"))
    assert [column.name for column in columns] == ["age", "total"]


@pytest.mark.parametrize(
    "content",
    [
        "age,y\n---,-\n61,1\n45,0\n\n(2 rows affected)\n",
        " age | y \n-----+---\n  61 | 1\n  45 | 0\n(2 rows)\n",
        '"age" "y"\n"7" 61 1\n"19" 45 0\n',
        "age\ty\nAnn\t61\t1\nBo\t45\t0\n",
    ],
)
def test_a_database_s_rule_and_r_s_own_row_names_are_passed_over(save, content):
    assert ages(save(content)) == [61, 45]


def test_unquoted_decimal_commas_do_not_pass_for_row_names(save):
    with pytest.raises(InputError, match="row 2 has 3 cells"):
        ages(save('"age","dose"\n61,2,5\n45,4,5\n'))


@pytest.mark.parametrize("names", ["land,1990,2000,2005", "400.5,402.5,404.5,y", "land,30,20,10"])
def test_years_and_evenly_spaced_numbers_serve_as_names(save, names):
    assert column_names(save(f"{names}\n1,7,3,4\n2,5,3,1\n")) == names.split(",")


@pytest.mark.parametrize("first", ["63,male,mild,no", "30,70,170,180", "1,1,1,1"])
def test_a_first_row_of_values_is_not_taken_for_names(save, first):
    with pytest.raises(InputError, match="has no header"):
        column_names(save(first + "\n45,male,mild,no" * 5))


@pytest.mark.parametrize(
    ("last", "rows"), [(";300;15,0", 6), ("Alle;300;15", 6), (";300;2", 7), (";300;", 7)]
)
def test_a_row_that_sums_up_its_columns_needs_no_known_label(save, last, rows):
    assert len(ages(save("who;age;dose\n" + "Ann;50;2,5\n" * 6 + last))) == rows
