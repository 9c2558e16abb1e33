"""What programs and people put around a table, and what only looks so."""

import pytest

from fedss.tables.columns import read_columns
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
