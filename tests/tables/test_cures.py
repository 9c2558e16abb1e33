"""Each stop's suggested lines are TOML, and each of them alone lets the file be read."""

import re
import tomllib

import pytest

from fedss.errors import InputError
from fedss.tables.schema import Column, Schema

BLANK = "NAME|LEVEL|NUMBER"
NUMBER = Column("x", (), 10, 90, 50, 15)
PAIN = Column("x", ("žádná", "mírná", "střední"))


def table(*cells, name="x", times=1):
    rows = (f"{cell}\t{'ab'[i % 2]}\n" for i, cell in enumerate(cells * times))
    return f"{name}\tother\n" + "".join(rows)


# The column, the file, and the first rows as the first suggestion reads them.
CASES = {
    "percent signs": (NUMBER, table("24%", "50 %", "31"), [24, 50, 31]),
    "units": (NUMBER, table("24,5 kg", "50,5KG"), [24.5, 50.5]),
    "a unit of two words": (NUMBER, table("80 mm Hg", "90 mm Hg"), [80, 90]),
    "currency": (Column("x"), table("$1,200.50", "-$3.25"), [1200.5, -3.25]),
    "limits": (NUMBER, table("<20", ">80", "20-30"), [10, 80, 25]),
    "quotes in a code": (NUMBER, table('see "a\\b"', "20"), None),
    "a code": (NUMBER, table("-9", "30", "40", times=5), None),
    "grams": (NUMBER, table(*range(45_000, 55_000, 500)), [45, 45.5]),
    "doubtful marks": (NUMBER, table("20,000", "30"), None),
    "select-all": (Column("x"), table("1", "2", "3", "1,2", "1,3"), [1, 2, 3, 1.2]),
    "a near name": (Column("body mass"), table("7", name="body_mas"), [7]),
    "no header": (NUMBER, "20\t3\n30\t4\n", [20, 30]),
    "initials": (Column("x", ("female", "male")), table("M", "F"), [1, 0]),
    "words for initials": (Column("x", ("F", "M")), table("man", "woman"), [1, 0]),
    "a lost ß": (Column("x", ("klein", "groß")), table("gro?", *["klein"] * 50), [1, 0]),
    "a lost ’": (Column("x", ("do", "don’t")), table("don?t", *["do"] * 50), [1, 0]),
    "own codes": (Column("x", ("no", "yes")), table("2", "1"), [1, 0]),
    "a level's code": (Column("x", ("no", "yes")), table("yes", "no", "-99"), None),
    "code page": (PAIN, table("mírná", "střední").encode("cp1250"), [1, 2]),
    "Cyrillic": (Column("x", ("да", "нет")), table("нет", "да").encode("cp1251"), [1, 0]),
    "no accents": (PAIN, table(*["mírná"] * 50, "stredni"), [1, 1]),
    "lost accents": (PAIN, table("st?edn?", *["mírná"] * 50), [2, 1]),
    "labelled ticks": (Column("a___1"), table("Gout", "", name="a___1"), [1, 0]),
    "a total": (NUMBER, "kind,x\nTotal,20\nPartial,30\n", [20, 30]),
    "a person again": (NUMBER, "Patient No.,x\n7,20\n007,30\n".replace("007", "7"), [20, 30]),
    "dates": (Column("x", date=True), table("02/01/1970"), [1]),
}


@pytest.mark.parametrize("case", CASES)
def test_every_suggested_line_works_when_pasted(read, case):
    column, content, right = CASES[case]
    with pytest.raises(InputError) as stop:
        read(content, Schema((column,)))
    lines = [x for x in re.findall("`([^`]*)`", str(stop.value)) if not re.search(BLANK, x)]
    assert lines and all(map(tomllib.loads, lines))
    found = []
    for line in lines:
        if line != 'columns.x.decimal = "."' or case != "doubtful marks":  # it would be 20,000
            found.append(read(content, Schema((column,)), line)[0].ravel().tolist())
    if right:
        assert found[0][: len(right)] == right


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        *((NUMBER, cell) for cell in ("6-9", "40+", "<10", "never", "3 or 4", "12 kg")),
        *((Column("x", ("0", "1-2", "3-5")), cell) for cell in ("6-9", "7", "Other")),
    ],
)
def test_an_answer_is_never_met_with_advice_to_call_it_missing(read, column, cell):
    with pytest.raises(InputError) as stop:
        read(table(cell, *(column.levels or ["20"])), Schema((column,)))
    assert "missing" not in str(stop.value).partition("site.csv")[2]


def test_no_line_pairs_words_by_the_alphabet(read):
    with pytest.raises(InputError, match="none of") as stop:
        read(table("Herr", "Weib"), Schema((Column("x", ("female", "male")),)))
    assert '{ "Herr" = LEVEL, "Weib" = LEVEL }' in str(stop.value)


@pytest.mark.parametrize(
    ("columns", "content", "filling", "right"),
    [
        ([Column("age")], table("7", name="Alter"), ['"Alter"'], [7]),
        ([Column("age"), Column("y")], "Alter,Puls\n7,8\n", ['"Alter"', '"Puls"'], [7, 8]),
        ([Column("weight"), Column("y")], "weigth,Puls\n7,8\n", ['"Puls"'], [7, 8]),
        ([Column("x", ("no", "yes"))], table("ja", "nein"), ['"yes"', '"no"'], [1, 0]),
        ([NUMBER], table("a few", "20"), ["12"], [12, 20]),
        ([NUMBER], table(*range(2_000_000, 2_020_000, 1000)), ["2.5e-5"], [50]),
    ],
)
def test_a_line_with_blanks_works_once_filled_in_and_not_before(
    read, columns, content, filling, right
):
    with pytest.raises(InputError) as stop:
        read(content, schema := Schema(tuple(columns)))
    lines = "\n".join(
        re.findall(r"`(columns\.\w+\.(?:name|levels|factor) [^`]*)`", str(stop.value))
    )
    with pytest.raises(InputError, match="not valid TOML"):
        read(content, schema, lines)
    for text in filling:
        lines = re.sub(BLANK, text, lines, count=1)
    assert read(content, schema, lines)[0].ravel()[: len(right)] == pytest.approx(right)


def test_a_word_beside_other_answers_is_not_called_missing(read):
    with pytest.raises(InputError, match="agreed number") as stop:
        read(table("a few", "6-9", "20"), Schema((NUMBER,)))
    assert ".missing" not in str(stop.value)


def test_a_suggestion_keeps_what_the_map_says_already(read):
    with pytest.raises(InputError, match=r'missing = \["-1", "refused"\]'):
        read(table("refused"), Schema((NUMBER,)), "columns.x.missing = [-1]")
