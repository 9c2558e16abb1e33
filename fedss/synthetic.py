"""A synthetic trial of a blood pressure drug, for the demo. No row comes from a real person."""

import csv
from pathlib import Path

import numpy as np

# Each hospital's number of patients, their typical age, and its spread.
SITES = {"city": (4000, 36, 6), "county": (5000, 55, 5), "geriatric": (3000, 80, 6)}
TEST_ROWS = 3000
HAZARD_RATIO = 0.75  # of a stroke, with the drug
DICTIONARY = """\
name,min,max,levels,type
treatment,,,placebo|drug,
age,18,105,,
sex,,,female|male,
bmi,14,60,,
smoker,,,no|yes,
systolic,80,230,,
enrolled,2015-01-01,2016-12-31,,date
last_seen,2015-01-01,2021-12-31,,date
stroke,,,no|yes,
"""


def write_tables(folder: Path, seed: int = 0) -> None:
    """columns.csv, a file for each site, and test.csv drawn from all ages."""
    rng = np.random.default_rng(seed)
    (folder / "columns.csv").write_text(DICTIONARY, "utf-8")
    for site, (count, age, spread) in SITES.items():
        _write(folder / f"{site}.csv", _patients(rng.normal(age, spread, count), rng))
    _write(folder / "test.csv", _patients(rng.uniform(25, 95, TEST_ROWS), rng))


def _patients(ages: np.ndarray, rng: np.random.Generator) -> dict[str, np.ndarray]:
    age, count = ages.clip(18, 105).round(), len(ages)
    drug, male, smoker = rng.random((3, count)) < [[0.5], [0.5], [0.25]]
    bmi = (19 + rng.gamma(4, 2, count)).clip(14, 60)
    stiffening = 30 / (1 + np.exp(-(age - 64) / 4))
    systolic = rng.normal(128 + stiffening + 0.9 * (bmi - 27) + 5 * male - 9 * drug, 8)
    hazard = 0.07 * np.exp(0.03 * (age - 60) + 0.5 * smoker + 0.2 * male) * HAZARD_RATIO**drug
    enrolled = np.datetime64("2015-01-01") + rng.integers(0, 730, count)
    to_stroke, to_loss = 365.25 * rng.exponential([1 / hazard, np.full(count, 25)])
    to_end = np.minimum(to_loss, (np.datetime64("2021-12-31") - enrolled).astype(int))
    return {
        "treatment": np.where(drug, "drug", "placebo"),
        "age": age.astype(int),
        "sex": np.where(male, "male", "female"),
        "bmi": np.where(rng.random(count) < 0.03, "", bmi.round(1).astype(str)),
        "smoker": np.where(smoker, "yes", "no"),
        "systolic": systolic.clip(80, 230).round().astype(int),
        "enrolled": enrolled,
        "last_seen": enrolled + np.ceil(np.minimum(to_stroke, to_end)).astype(int),
        "stroke": np.where(to_stroke < to_end, "yes", "no"),
    }


def _write(path: Path, columns: dict[str, np.ndarray]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
