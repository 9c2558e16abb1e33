"""Several tables are stacked, each by its own header and dialect."""

import io
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from numpy.testing import assert_array_equal

from fedss.errors import InputError
from fedss.tables.columns import read_columns
from fedss.tables.public import infer_columns, read_public
from fedss.tables.schema import Column
from fedss.tables.writing import with_predictions, write_csv

FIRST = "age,body_weight,pain,died\n61,70.5,None,0\n45,80,Mild,1\n"
SECOND = "Ward 2\n\nDIED;pain;age;Body Weight;note\n1;Très fort;80;101,25;x\n".encode("cp1252")
RIGHT = [[61, 70.5, 1, 0], [45, 80, 0, 1], [80, 101.25, 2, 1]]
FRAME = pd.DataFrame({"age": [33], "body_weight": [58], "pain": ["Mild"], "died": [0]})


def archive(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
        for name, content in members.items():
            file.writestr(name, content)
    return path


def test_a_list_a_folder_and_an_archive_read_alike(read, save, tmp_path):
    (tmp_path / "in" / "ward").mkdir(parents=True)
    members = {"a.csv": FIRST, "ward/b.txt": SECOND, "README.txt": "About", ".DS_Store": b"\0"}
    paths = [save(content, f"in/{name}") for name, content in members.items()]
    packed = archive(tmp_path / "all.zip", members | {"__MACOSX/ward/b.txt": b"\0"})
    for source in paths[:2], tmp_path / "in", packed:
        rows, findings = read(source)
        assert_array_equal(rows, RIGHT)
        assert findings.rows == 3 and findings.notes[0].startswith("Stacked 2 tables")


def test_an_archive_may_hold_any_format(read, tmp_path):
    FRAME.to_parquet(parquet := io.BytesIO())
    FRAME.to_excel(workbook := io.BytesIO(), index=False)
    pyreadstat.write_sav(FRAME, tmp_path / "c.sav")
    members = {"a": parquet.getvalue(), "b": workbook.getvalue()}
    path = archive(tmp_path / "all.zip", members | {"c": (tmp_path / "c.sav").read_bytes()})
    assert_array_equal(read(path)[0], [[33, 58, 0, 0]] * 3)


def test_a_parquet_data_set_gets_the_columns_that_its_folders_name(read, tmp_path):
    frame = pd.concat([FRAME, FRAME.assign(pain="Très fort"), FRAME.assign(pain=None)])
    pq.write_to_dataset(pa.Table.from_pandas(frame), tmp_path / "set", partition_cols=["pain"])
    (tmp_path / "set" / "_SUCCESS").touch()
    assert_array_equal(read(tmp_path / "set")[0][:, 2], [0, 2, np.nan])
    assert read_columns([tmp_path / "set"])["pain"].levels == ("Mild", "Très fort")


def test_a_table_without_rows_stops_nothing_among_others(read, save):
    assert len(read([save(FIRST, "a.csv"), save(FIRST.split("\n")[0], "b.csv")])[0]) == 2


def test_a_file_in_a_folder_is_never_passed_over_for_lack_of_the_columns(read, save, tmp_path):
    save(FIRST, "a.csv"), save("age,pain\n1,Mild\n", "b.csv")
    with pytest.raises(InputError, match=r"b\.csv has no column"):
        read(tmp_path)


def test_a_table_given_twice_is_refused(read, save, tmp_path):
    with pytest.raises(InputError, match="given twice"):
        read([tmp_path, save(FIRST)])


def test_a_small_table_in_another_unit_is_not_hidden_by_a_large_one(read, save):
    header = FIRST.split("\n")[0]
    grams = header + "".join(f"\n50,{70_000 + i},Mild,0" for i in range(6))
    with pytest.raises(InputError, match=r'b\.csv, row 2: "body_weight"'):
        read([save(header + "\n50,70,Mild,0" * 200, "a.csv"), save(grams, "b.csv")])


def test_a_damaged_archive_is_named(read, tmp_path):
    content = bytearray(archive(tmp_path / "a.zip", {"a.csv": FIRST}).read_bytes())
    content[45] ^= 1
    with pytest.raises(InputError, match="cannot be read as a zip archive"):
        read(bytes(content))


def test_public_rows_are_stacked_too(save):
    paths = [save("x,g\n1,a\n2,a\n", "a.csv"), save("g;x\nb;3,5\n", "b.csv")]
    columns, values = read_public(paths, infer_columns(paths)[0])
    assert (columns[0].high, columns[1].levels, len(values)) == (3.5, ("a", "b"), 3)


def test_predictions_keep_every_table_s_columns_and_spare_every_input(save, tmp_path):
    paths = [save("x,a\n1,p\n", "a.csv"), save("b;X\nq;2\n", "b.csv")]

    def write(out):
        doubled = with_predictions(paths, [Column("x")], lambda x, _: {"prediction": 2 * x[:, 0]})
        write_csv(doubled, out)

    write(tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "x,a,b,prediction\n1,p,,2\n2,,q,4\n"
    with pytest.raises(InputError, match="is the input"):
        write(paths[1])
