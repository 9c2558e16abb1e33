"""The Python reference, and the promises that it makes."""

import inspect
import re
import shutil
import subprocess
import sys
from pathlib import Path

import click
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone, is_regressor
from sklearn.utils.estimator_checks import check_estimator

import fedss
from fedss import counts, distributions, pairwise, pooled
from fedss.cli.main import main
from tests.federation import free_address
from tests.pools.hub import Hub

PAGE = (Path(__file__).parents[1] / "docs" / "python.md").read_text("utf-8")
MODULES = [counts, distributions, pairwise, pooled]


def public(package):
    return {name: getattr(package, name) for name in package.__all__}


def test_the_references_examples_run(tmp_path):
    script = "\n".join(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL))
    script = re.sub(r"127\.0\.0\.1:7433", lambda _: free_address(), script)
    with Hub(tmp_path) as hub:
        shutil.copy(hub.serve().invite("unit"), tmp_path / "unit.invite")
        done = subprocess.run(
            [sys.executable, "-c", script],
            cwd=tmp_path,
            capture_output=True,
            encoding="utf-8",
            timeout=180,
        )
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "report.html").exists()
    assert list(fedss.answers(tmp_path / "live" / "model.fedss")) == ["table", "pressure"]


def test_the_reference_names_everything_and_the_version_is_the_commands(command):
    assert [name for name in fedss.__all__ if f"`{name}`" not in PAGE] == []
    assert fedss.__version__ in command("--version").stdout


@pytest.mark.parametrize("module", MODULES)
def test_a_modules_functions_take_its_commands_options(module):
    group = main.get_command(click.Context(main), module.__name__.removeprefix("fedss."))
    for name, command in group.commands.items():
        options = {option.name.replace("file_map", "map") for option in command.params}
        missing = options - set(inspect.signature(getattr(module, name)).parameters)
        assert missing <= {"as_json", "pools", "invite", "out"}


def test_a_map_serves_a_data_frame_in_every_module(tmp_path):
    random = np.random.default_rng(0)
    clean = pd.DataFrame(random.integers(0, 6, (120, 3)), columns=["a", "b", "y"])
    clean["y"] = clean.a % 4
    (tmp_path / "map.toml").write_text('[columns.y]\nname = "result"\n')
    for fit in [
        lambda rows, **given: counts.fit(rows, "y ~ b", **given),
        lambda rows, **given: pairwise.fit(rows, outcome="y", **given),
        lambda rows, **given: distributions.fit(rows, "a", "y", **given),
        lambda rows, **given: pooled.fit(rows, "y", **given),
    ]:
        mapped = fit(clean.rename(columns={"y": "result"}), map=tmp_path / "map.toml")
        assert mapped.text == fit(clean).text
        assert len(mapped.to_frame()) >= 2


def test_a_result_shows_its_numbers_and_keeps_names_as_text():
    rows = pd.DataFrame({"y": [0, 1, 2, 3, 4, 5], "kind": ["<b>", "<i>"] * 3})
    fitted = counts.fit(rows, "y ~ kind")
    page = fitted._repr_html_()
    assert "<td>kind[T.&lt;i&gt;]</td>" in page and "<i>" not in page
    assert f"<td>{np.log(3 / 2):.4g}</td>" in page
    assert fitted.to_frame().ratio.tolist() == pytest.approx([2, 3 / 2])


def test_intervals_from_cut_are_the_groups_that_they_hold():
    rows = pd.DataFrame({"y": np.random.default_rng(0).poisson(3, 200)})
    expected = counts.fit(rows, "y ~ 1", groups=[0, 1, 3, 6]).summary["count"]
    for cut in [
        pd.cut(rows.y, [-1, 0, 2, 5, np.inf]),
        pd.cut(rows.y, [0, 1, 3, 6, np.inf], right=False),
    ]:
        assert counts.fit(rows.assign(y=cut), "y ~ 1").summary["count"] == expected


class RoundedCounts(counts.GroupedCountRegressor):
    def fit(self, X, y):
        fractions = y is not None and np.asarray(y).dtype.kind == "f"
        return super().fit(X, np.round(np.asarray(y)) if fractions else y)


def failed_checks(estimator):
    results = check_estimator(estimator, on_fail=None, on_skip=None)
    return {result["check_name"] for result in results if result["status"] == "failed"}


@pytest.mark.parametrize(
    "estimator", [counts.GroupedCountRegressor(), pairwise.KroneckerRidge(1e-4)]
)
def test_the_checks_that_fail_are_those_listed_with_reasons(estimator):
    rows = [
        line
        for line in PAGE.splitlines()
        if line.startswith(f"| `{type(estimator).__name__}` | `check")
    ]
    assert is_regressor(estimator)
    assert failed_checks(estimator) <= set(re.findall(r"check_\w+", "".join(rows)))
    if fractional := [row for row in rows if "rounded" in row]:
        assert not failed_checks(RoundedCounts()) & set(re.findall(r"check_\w+", fractional[0]))


@pytest.mark.parametrize(
    "estimator",
    [counts.GroupedCountRegressor(), pairwise.KroneckerRidge(0.01), pooled.PooledRidge()],
)
def test_a_sparse_matrix_fits_as_the_dense_one_does(estimator):
    random = np.random.default_rng(0)
    X, y = random.integers(0, 2, (60, 4)).astype(float), random.poisson(2, 60)
    found = clone(estimator).fit(sparse.csr_matrix(X), y).predict(sparse.csr_array(X))
    assert found == pytest.approx(clone(estimator).fit(X, y).predict(X))


def test_help_describes_each_parameter():
    functions = [f for package in [fedss, *MODULES] for f in public(package).values()]
    verbs = [
        f
        for f in functions
        if inspect.isfunction(f)
        and (f.__name__ in fedss.__all__ or f.__name__ in ("fit", "design", "rank"))
    ]
    undescribed = [
        (verb.__name__, name)
        for verb in verbs
        for name in inspect.signature(verb).parameters
        if not re.search(rf"^ *(\w+, )*{name}(, \w+)*: |`{name}`", verb.__doc__, re.MULTILINE)
    ]
    assert len(verbs) > 20 and undescribed == []
