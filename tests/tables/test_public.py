import math

import numpy as np
import pandas as pd
import pytest

from fedss.errors import InputError
from fedss.tables.public import infer_columns, read_dictionary, read_public, require_scale
from fedss.tables.schema import Column

N = 60


def table(**more):
    random = np.random.default_rng(0)
    kept = {"age": range(20, 20 + N), "income": random.integers(10**4, 10**7, N)}
    return pd.DataFrame(kept | {"stage": ["stage 10", "stage 2", "None"] * (N // 3)} | more)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("PatientID", [5, 9] * (N // 2)),
        ("record_no", 7),
        ("Last Name", "Doe"),
        ("n", np.random.default_rng(0).permutation(N) + 1),
        ("", range(N)),
        ("ref", [f"K{i}" for i in range(N)]),
        ("ref", [4_000_000_000 + 7919 * i for i in range(N)]),
        ("ref", [4_000_000_000 + 7919 * (i // 3) for i in range(N)]),
        ("ref", [f"K{i // 3:03}" for i in range(N)]),
        ("seen", [20240101 + i % 28 for i in range(N)]),
        ("reach", "someone@example.org"),
        ("seen", ["2024-01-05", "2024-02-06"] * (N // 2)),
        ("seen", "05.01.2024"),
        ("said", ["It hurt", "Nothing to add"] + [None] * (N - 2)),
        ("VisitDate", [45301, 45340] * (N // 2)),
        ("spare", None),
    ],
)
def test_identifiers_and_free_text_are_left_out_with_a_note(save, name, cells):
    frame = table(**{name: cells})
    for source in frame, save(frame.to_csv(index=False)):
        columns, notes = infer_columns(source)
        assert [column.name for column in columns] == ["age", "income", "stage"]
        assert len(notes) == 1 and notes[0].startswith("Left out") and name in notes[0]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("vaccines_up_to_date", ["Yes", "No"] * (N // 2)),
        ("telephone", [0, 1] * (N // 2)),
        ("street_drugs", [True, False] * (N // 2)),
        ("age_at_index_date", [50, 61, 72] * (N // 3)),
        ("red_cells", [4_000_000 + 10_000 * i for i in range(N)]),
        ("tumour", [f"C{i % 20 * 37:03}" for i in range(N)]),
    ],
)
def test_a_predictor_that_only_resembles_an_identifier_is_kept(name, cells):
    columns, notes = infer_columns(table(**{name: cells}))
    assert (columns[-1].name, notes) == (name, [])


def test_the_outcome_is_never_a_predictor():
    columns, _ = infer_columns(table(Died=1), exclude=["died", "who"])
    assert [column.name for column in columns] == ["age", "income", "stage"]
    with pytest.raises(InputError, match="cannot be a predictor"):
        infer_columns(table(Died=1), ["age", "DIED"], exclude=["died"])


def test_levels_have_one_spelling_and_an_order_that_rows_do_not_change():
    frame = table()
    frame.loc[0, "stage"], frame.loc[2, "stage"] = " STAGE 10", "None."
    for rows in frame, frame[::-1]:
        [column] = infer_columns(rows, ["Stage"])[0]
        assert (column.name, column.levels) == ("Stage", ("None", "stage 2", "stage 10"))


@pytest.mark.parametrize(
    "cells", [[*range(N - 1), "<10"], [0, 1] * 29 + [1, "x"], [f"{i % 20}%" for i in range(N)]]
)
def test_stray_text_among_numbers_is_an_error_and_no_factor(cells):
    with pytest.raises(InputError, match=r'"dose" is .* not a number'):
        infer_columns(table(dose=cells))


@pytest.mark.parametrize("form", ["({})", "{}-"])
def test_an_accountant_s_minus_is_an_error_and_no_identifier(form):
    with pytest.raises(InputError, match="not a number"):
        infer_columns(table(change=[form.format(i) if i % 3 else i for i in range(N)]))


def test_genotypes_keep_their_case():
    assert infer_columns(table(g=["aa", "Aa", "AA"] * 20), ["g"])[0][0].levels == ("AA", "Aa", "aa")


def test_a_short_scale_and_a_categorical_of_numbers_are_levels():
    frame = table(births=["0", "1", "2", "3+"] * 15, ward=pd.Categorical([7, 3] * 30))
    columns, _ = infer_columns(frame, ["births", "ward"])
    assert [column.levels for column in columns] == [("0", "1", "2", "3+"), ("3", "7")]


def test_public_rows_give_the_declared_columns_alone_with_their_statistics(save):
    path = save("secret,x,z,g\n9,1,5,a\n9,3,5,b\n9,,5,b\n")
    columns, values = read_public(
        path, [Column("x"), Column("z", (), 0, 9), Column("g", ("b", "a"))]
    )
    np.testing.assert_array_equal(values, [[1, 5, 1], [3, 5, 0], [np.nan, 5, 0]])
    assert columns[:2] == [Column("x", (), 1, 3, 2, 1), Column("z", (), 0, 9, 5, 0)]
    with pytest.raises(InputError, match='row 2: "g" has 1 of 3'):
        read_public(path, [Column("g", ("b", "c"))])


def test_a_dictionary_gives_ranges_and_levels(save):
    age, pain = read_dictionary(
        save("Name;Min;Max;Levels;Unit\nage;0,5;99;;y\npain;;;None | NA;\n")
    )
    assert (age.name, age.low, age.high, pain.levels) == ("age", 0.5, 99, ("None", "NA"))
    assert math.isnan(age.mean)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("x,5,1,", "row 3: give"),
        ("x,1,,", "row 3: give"),
        ("x,1,5,a|b", "both a range and levels"),
        ("x,,,a|a", "different levels"),
        ("AGE,1,5,", "twice"),
        (",1,5,", "no name"),
    ],
)
def test_a_mistake_in_a_dictionary_is_named(save, row, message):
    with pytest.raises(InputError, match=message):
        read_dictionary(save(f"name,min,max,levels\nage,0,99,\n{row}\n"))


@pytest.mark.parametrize(
    ("rows", "message"),
    [([[1, 2], [3, 4]], "has 2 rows"), ([[1, np.nan]] * 300, "1 different row")],
)
def test_public_rows_that_set_no_scale_are_refused(rows, message):
    require_scale("open.csv", np.array([[0.0], [1.0]] * 5))
    with pytest.raises(InputError, match=message):
        require_scale("open.csv", np.array(rows, float))
