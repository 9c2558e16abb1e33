import csv

import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fedss.errors import InputError
from fedss.tables.schema import Column
from fedss.tables.writing import with_predictions, write_csv

LEVELS = [Column("x", ("a", "b"))]


@pytest.fixture
def predicted(save, tmp_path):
    """The rows written for a model that doubles its one column."""

    def run(source, columns=None, out="out.csv", **options):
        source = save(source) if isinstance(source, str) else source
        batches = with_predictions(
            source, columns or [Column("x")], lambda x, _: {"prediction": 2 * x[:, 0]}, **options
        )
        write_csv(batches, tmp_path / out)
        with (tmp_path / out).open(newline="", encoding="utf-8") as file:
            return list(csv.reader(file))

    return run


def test_the_input_s_cells_come_back_as_they_were(predicted):
    assert predicted('id;x;;note\n007;-1,50;;"a\n""b"""\n8;NA;é;\n') == [
        ["id", "x", "", "note", "prediction"],
        ["007", "-1,50", "", 'a\n"b"', "-3"],
        ["8", "NA", "é", "", ""],
    ]


def test_a_row_with_every_cell_missing_keeps_its_place(predicted):
    assert [row[-1] for row in predicted("x,z\n1,1\n,\n\n2,2\n,\n")[1:]] == ["2", "", "4"]


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2-3", "@SUM(A1)", " =A1", "\tb", "-NA", "＝1+1"])
def test_a_formula_stays_text(predicted, text):
    rows = predicted(pa.table({"x": [1, 1], text: [text, "-5"]}))
    assert [row[1] for row in rows[1:]] == ["'" + text, "-5"]
    assert rows[0][1][0] not in "=+-@\t＝"


@pytest.mark.parametrize("text", ["-1", "-1.5e-7", "+3", "-1,5", "-.5", "-", "a-b", "a@b.org"])
def test_numbers_and_plain_text_are_never_escaped(predicted, text):
    assert predicted(pa.table({"x": [1], "t": [text]}))[1][1] == text


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.text('a1,;"\n\r\t =-é', max_size=6), min_size=1))
def test_any_text_reads_back_but_for_a_leading_apostrophe(predicted, texts):
    rows = predicted(pa.table({"x": [1] * len(texts), "t": texts}))[1:]
    assert [row[1].removeprefix("'") for row in rows] == texts
    assert not any(row[1].startswith("=a") for row in rows)


def test_an_earlier_prediction_column_is_kept_under_a_free_name(predicted):
    assert predicted("x,prediction,prediction_1\n1,7,8\n") == [
        ["x", "prediction_2", "prediction_1", "prediction"],
        ["1", "7", "8", "2"],
    ]


def test_the_input_is_never_overwritten(predicted, save, tmp_path):
    path = save("Title\nx,z\n1,2\n")
    (tmp_path / "link.csv").symlink_to(path)
    for out in "site.csv", "link.csv":
        with pytest.raises(InputError, match="is the input"):
            predicted(path, out=out)
    with pytest.raises(InputError, match="output is CSV"):
        predicted(path, out="book.xlsx")
    assert path.read_text() == "Title\nx,z\n1,2\n"


def test_an_unknown_level_is_reported_or_refused(predicted, capsys):
    assert predicted("x\nb\nc\n", LEVELS)[1:] == [["b", "2"], ["c", ""]]
    assert 'row 3: "x" has 1 of 2' in capsys.readouterr().err
    with pytest.raises(InputError, match="row 3"):
        predicted("x\nb\nc\n", LEVELS, strict=True)
    with pytest.raises(InputError, match="10 of 11"):
        predicted("x\nb\n" + "c\n" * 10, LEVELS)
