import tomllib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fedss
from fedss.analyses.planning import load_study
from fedss.errors import InputError
from fedss.study.config import PrivacyConfig, parse_config
from fedss.study.invites import Invite
from fedss.study.template import config_text
from fedss.study.terms import Terms
from tests.federation import table

BASICS = {"outcome": "y", "range": (-5, 5), "sites": ["a", "b", "c"]}


@pytest.fixture
def public():
    return pd.DataFrame(table(50, np.random.default_rng(0)))


def test_no_outcome_or_identifier_in_the_public_file_is_kept_or_broadcast(tmp_path, public):
    public["patient_id"] = np.arange(50) + 70000
    public["visitor"] = [f"P-{number % 5}" for number in range(50)]
    public["name"] = [f"Person {number}" for number in range(50)]
    config = fedss.init(tmp_path, public=public, person="visitor", **BASICS)
    study = load_study(config)
    assert [column.name for column in study.terms.columns] == ["x", "z", "group", "y"]
    np.testing.assert_array_equal(study.public[:, :2], public[["x", "z"]])
    assert list(pd.read_csv(tmp_path / "public-rows.csv")) == ["x", "z", "group"]


def test_privacy_is_on_by_default_and_a_refusable_study_gets_a_warning(tmp_path, public, capsys):
    config = tomllib.loads(fedss.init(tmp_path / "a", public=public, **BASICS).read_text("utf-8"))
    assert config["privacy"] == {"noise": True, "epsilon": 1, "delta": 1e-6, "honest_sites": 9}
    assert "ceiling" not in capsys.readouterr().err
    fedss.init(tmp_path / "b", public=public, epsilon=6, expected_rows=200, **BASICS)
    said = capsys.readouterr().err
    assert "past the default ceiling of 8" in said
    assert "With 200 people, the noise" in said
    assert "--allow-epsilon" in said


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"sites": ["a", "b"], "no_noise": True}, "names 2 sites"),
        ({"sites": ["a"]}, "names 1 site\\."),
        ({"sites": ["a", "b", "nul.x"]}, "cannot name a site"),
        ({"sites": ["a", "b", "../x"]}, "cannot name a site"),
        ({"sites": ["a", "b", "<script>"]}, "cannot name a site"),
        ({"sites": ["a", "b", "A"]}, "twice"),
        ({"range": (5, 1)}, "range"),
        ({"range": (0, np.inf)}, "range"),
        ({"range": None}, "--levels"),
        ({"range": None, "levels": ["a", "b", "c"]}, "two levels"),
        ({"columns": ["x", "Y"]}, "outcome"),
        ({"columns": ["x", "grup"]}, "group"),
        ({"epsilon": 0}, "epsilon"),
        ({"epsilon": np.nan}, "epsilon"),
        ({"epsilon": 1, "no_noise": True}, "contradict"),
        ({"rounds": 0}, "rounds"),
        ({"address": "https://host/"}, "HOST:PORT"),
        ({"where": "grup == 'a'"}, 'nearest is "group"'),
        ({"where": "site == 'a'"}, "--by-site"),
        ({"derive": "x == 1"}, "NAME = EXPRESSION"),
        ({"derive": ["d = x + 1", "d = z"]}, "twice"),
        ({"derive": "x = x + 1"}, "from itself"),
        ({"derive": "d = x", "person": "d"}, "twice"),
        ({"weights": "x"}, "declared range"),
        ({"reserve": 1}, "too little for the plan"),
        ({"reserve": 20}, "--reserve is 20"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(tmp_path, public, change, cause):
    with pytest.raises(InputError, match=cause):
        fedss.init(tmp_path / "study", public=public, **BASICS | change)
    assert not (tmp_path / "study").exists()


def test_init_never_replaces_a_study(tmp_path, public):
    text = fedss.init(tmp_path, public=public, **BASICS).read_bytes()
    with pytest.raises(InputError, match="exists already"):
        fedss.init(tmp_path, public=public, no_noise=True, **BASICS)
    assert (tmp_path / "study.toml").read_bytes() == text


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("epsilon =", "epsilom =", r"privacy\.epsilom.*No such setting"),
        ("noise = true", 'noise = "no"', r"privacy\.noise"),
        ('method = "rounds"', 'method = "exact"', "gamma"),
        ('name = "x"', 'name = "Y"', "twice"),
        ("format = 2", "format = ", "line 2"),
    ],
)
def test_a_wrong_edit_of_study_toml_is_named(tmp_path, public, old, new, cause):
    config = fedss.init(tmp_path, public=public, **BASICS)
    config.write_text(config.read_text("utf-8").replace(old, new), "utf-8")
    with pytest.raises(InputError, match=cause):
        load_study(config)


@given(st.text(min_size=1), st.lists(st.text(), max_size=3))
def test_any_name_stays_text_in_study_toml(name, levels):
    given = {"title": name, "sites": tuple(levels), "person": name, "where": name}
    settings = PrivacyConfig().model_dump() | {"address": "host:1"} | given
    config = parse_config(config_text(settings, columns=[{"name": name, "levels": levels}]), "")
    assert {key: getattr(config, key) for key in given} == given
    assert (config.columns[0].name, list(config.columns[0].levels)) == (name, levels)


@given(st.binary(max_size=200), st.sampled_from([b"", b"\x08\x01", b'{"formatVersion": 1, ']))
def test_arbitrary_bytes_are_neither_terms_nor_an_invite(tmp_path_factory, content, start):
    path = tmp_path_factory.getbasetemp() / "arbitrary.invite"
    path.write_bytes(start + content)
    with pytest.raises(InputError):
        Invite.read(path)
    with pytest.raises(InputError):
        Terms.parse(start + content)


@pytest.mark.parametrize(
    ("cells", "right"),
    [
        (
            {"pain": ["mild", None, "mild", "very bad"], "x": [1.5, None, 2, None]},
            [[0, 1.5], [np.nan, np.nan], [0, 2], [1, np.nan]],
        ),
        ({"a;b": [1.234, 2.345]}, [[1.234], [2.345]]),
    ],
)
def test_the_copy_of_the_public_rows_reads_back_exactly(tmp_path, cells, right):
    config = fedss.init(tmp_path, public=pd.concat([pd.DataFrame(cells)] * 5), **BASICS)
    np.testing.assert_array_equal(load_study(config).public[:, :-1], right * 5)


def test_only_the_rows_of_a_dictionary_that_are_used_need_a_range(tmp_path):
    rows = pd.DataFrame(
        {"name": ["who", "age", "y"], "min": [None, 0, None], "max": [None, 9, None]}
    )
    for folder, choice in ("a", {"person": "who"}), ("b", {"columns": ["age"]}):
        config = fedss.init(tmp_path / folder, dictionary=rows, **choice, **BASICS)
        assert [column.name for column in load_study(config).terms.columns] == ["age", "y"]
    with pytest.raises(InputError, match='give "who" a min'):
        fedss.init(tmp_path / "c", dictionary=rows, **BASICS)


def test_init_reads_the_public_rows_through_a_map(tmp_path, public):
    public = public.assign(dose=[*range(7)] * 7 + ["<10"])
    with pytest.raises(InputError, match="--map"):
        fedss.init(tmp_path, public=public, **BASICS)
    (file_map := tmp_path / "map.toml").write_text('[columns.dose]\nmissing = ["<10"]\nfactor = 2')
    study = load_study(fedss.init(tmp_path, public=public, map=file_map, **BASICS))
    np.testing.assert_array_equal(study.public[-3:, 3], [10, 12, np.nan])
