from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from numpy.testing import assert_allclose

from fedss.errors import InputError
from fedss.tables.public import read_dictionary, read_public
from fedss.tables.schema import Column, Schema

SEEN = Schema((Column("seen", date=True),))


def days(*moment):
    return (datetime(*moment) - datetime(1970, 1, 1)).total_seconds() / 86_400


@pytest.mark.parametrize(
    ("cell", "map", "moment"),
    [
        ("2024-02-29", None, (2024, 2, 29)),
        ("1931-12-01T18:00", None, (1931, 12, 1, 18)),
        (" 2024/2/3 06:30:15.5", None, (2024, 2, 3, 6, 30, 15, 500_000)),
        ("2024-02-03T01:00:00+02:00", None, (2024, 2, 2, 23)),
        ("20240203", None, (2024, 2, 3)),
        ("03FEB2024:12:00:00", None, (2024, 2, 3, 12)),
        ("September 3, 2024", None, (2024, 9, 3)),
        ("03.02.2024", 'dates = "day-first"', (2024, 2, 3)),
        ("3/2/2024 12:30 AM", 'columns.seen.dates = "month-first"', (2024, 3, 2, 0, 30)),
    ],
)
@pytest.mark.parametrize("other", ["", "NA"])
def test_a_date_is_its_days_since_1970(read, cell, map, moment, other):
    rows, _ = read(f"n\tseen\n1\t{cell}\n2\t{other}\n", SEEN, map)
    assert_allclose(rows.ravel(), [days(*moment), np.nan], rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    ("cells", "map", "message"),
    [
        (["25/12/2024", "26/12/2024"], None, 'row 2: "seen" is "25/12/2024", and fedss does not'),
        (["1/2/2024", "25/12/2024"], 'dates = "month-first"', "row 3: .* no month-first date"),
        (["01/02/24"], 'dates = "day-first"', "four digits"),
        (["2023-02-29"], None, "not a date"),
        (["45301"], None, "a date's format"),
    ],
)
def test_a_doubtful_date_is_refused(read, cells, map, message):
    with pytest.raises(InputError, match=message):
        read("n,seen\n" + "".join(f"1,{cell}\n" for cell in cells), SEEN, map)


@pytest.mark.parametrize(
    "write",
    [
        lambda frame, path: frame,
        lambda frame, path: pl.from_pandas(frame),
        lambda frame, path: frame.assign(seen=frame.seen.dt.tz_localize("UTC")),
        lambda frame, path: frame.to_parquet(path),
        lambda frame, path: frame.to_excel(path, engine="openpyxl", index=False),
        pyreadstat.write_sav,
        pyreadstat.write_dta,
        pyreadstat.write_xport,
    ],
)
def test_a_format_s_own_dates_are_read(read, tmp_path, write):
    frame = pd.DataFrame(
        {
            "seen": pd.to_datetime(["2024-02-03 06:00", None, "1950-01-01 00:00"]),
            "born": [date(1931, 5, 6), date(2001, 1, 1), None],
        }
    )
    written = write(frame, tmp_path / "site")
    schema = Schema((Column("seen", date=True), Column("born", date=True)))
    rows, _ = read(tmp_path / "site" if written is None else written, schema)
    assert_allclose(rows[:, 0], [days(2024, 2, 3, 6), np.nan, days(1950, 1, 1)])
    assert_allclose(rows[:, 1], [days(1931, 5, 6), days(2001, 1, 1), np.nan])


def test_a_date_that_stands_for_none_stops_the_site_until_the_map_names_it(read):
    schema = Schema((Column("seen", (), days(2020, 1, 1), days(2025, 1, 1), date=True),))
    text = "n,seen\n" + "1,2024-01-05\n" * 95 + "1,1900-01-01\n" * 5
    with pytest.raises(InputError, match=r'row 97: "seen" is 1900-01-01 in 5 rows'):
        read(text, schema)
    _, findings = read(text, schema, "columns.seen.missing = [1900-01-01]")
    assert findings.as_json()["columns"]["seen"]["missing"] == 5
    assert "from 2024-01-05 to 2024-01-05" in findings.as_text()


def test_a_dictionary_declares_dates_with_or_without_limits(save):
    age, born, seen = read_dictionary(
        save("name,type,min,max\nage,number,0,99\nborn,Date,,\nseen,date,2020-01-01,\n")
    )
    assert (age.date, age.high, born.date, born.low) == (False, 99, True, -np.inf)
    assert (seen.low, seen.high) == (days(2020, 1, 1), np.inf)
    with pytest.raises(InputError, match=r"row 2: (?s:.*)put date in the column type"):
        read_dictionary(save("name,min,max\nseen,2020-01-01,2021-01-01\n"))


def test_public_rows_leave_a_dictionary_s_word_as_it_is(save):
    declared = read_dictionary(
        save("name,type,min,max,levels\nseen,date,,,\nx,,0,9,\ng,,,,c|b|a\n", "columns.csv")
    )
    (seen, x, g), _ = read_public(save("seen,x,g\n2024-01-01,,a\n2024-01-02,,b\n"), declared)
    assert (seen.high, x.high, g.levels) == (np.inf, 9, ("c", "b", "a"))
