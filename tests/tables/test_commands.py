"""One clinic's spreadsheet export, through the real commands."""

import csv
import io
import json

import pytest

from tests.federation import eventually

PUBLIC = "patient_id,weight,sex,y\n" + "".join(
    f"P{i},{55 + i % 41}.5,{'female' if i % 2 else 'male'},{i % 41 / 10}\n" for i in range(90)
)
EXPORT = "Station 4\r\n\r\nNotiz;Gewicht;SEX;y\r\n=1+1;60500,0;Female;1,5\r\nMüller;80500;m;-2\r\n"
MAP = """
columns.weight = { name = "Gewicht", factor = 0.001 }
columns.sex.levels.m = "male"
"""


@pytest.fixture
def study(federation, save):
    save(EXPORT.encode("cp1252"))
    save(MAP, "map.toml")
    return federation.init(public=save(PUBLIC, "open.csv"), no_noise=True)


def test_check_reads_an_export_offline_once_it_has_the_map(study, command):
    server = study.serve()
    eventually(study.invite("north").exists)
    server.kill()
    check = ["check", "--data", "site.csv", "--invite", study.invite("north")]
    assert 'no column "weight"' in command(*check, code=65).stderr
    found = json.loads(command(*check, "--map", "map.toml", "--json").stdout)
    assert found["rows"] == 2 and list(found["columns"]) == ["weight", "sex", "y"]
    assert found["columns"]["weight"]["mean"] == pytest.approx(70.5)
    assert found["columns"]["sex"]["levels"] == {"female": 1, "male": 1}


def test_predict_gives_an_export_the_clean_file_s_predictions(study, command, save):
    command("simulate", study.study, *["--data", "open.csv"] * 3)
    save("weight,sex\n60.5,female\n80.5,male\n", "clean.csv")
    clean, own = (
        list(csv.DictReader(io.StringIO(command("predict", study.model, "--data", *data).stdout)))
        for data in (["clean.csv"], ["site.csv", "--map", "map.toml"])
    )
    low, high = (float(row["prediction"]) for row in clean)
    assert low < high
    assert [float(row["prediction"]) for row in own] == pytest.approx([low, high])
    assert [(row["Notiz"], row["y"]) for row in own] == [("'=1+1", "1,5"), ("Müller", "-2")]
    refused = command(
        "predict", study.model, "--data", "clean.csv", "--out", "./clean.csv", code=65
    )
    assert "is the input" in refused.stderr


def test_check_stacks_every_data_and_takes_the_site_s_own_person(study, command, save):
    server = study.serve()
    eventually(study.invite("north").exists)
    server.kill()
    save("id,weight,sex,y\n1,60,male,1\n2,70,male,1\n", "a.csv")
    save("y;sex;weight;ID\n1;female;80,5;2\n", "b.csv")
    check = ["check", "--data", "a.csv", "--data", "b.csv", "--invite", study.invite("north")]
    assert 'b.csv, row 2: "ID" repeats, as in a.csv, row 3' in command(*check, code=65).stderr
    save('person = "id"', "map.toml")
    assert json.loads(command(*check, "--map", "map.toml", "--json").stdout)["rows"] == 3
