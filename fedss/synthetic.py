"""A synthetic hospital table for the demo. No row is, or comes from, a real person."""

import csv
from pathlib import Path

import numpy as np

OUTCOME, RANGE = "systolic", (70, 220)
# Each site's number of patients, their typical age, and its spread.
SITES = {"children": (3000, 10, 4), "general": (5000, 45, 9), "geriatric": (3000, 80, 6)}
PUBLIC_ROWS, TEST_ROWS = 400, 3000


def write_tables(folder: Path, seed: int = 0) -> None:
    """A file for each site, with public.csv and test.csv drawn from all ages."""
    rng = np.random.default_rng(seed)
    for site, (count, age, spread) in SITES.items():
        _write(folder / f"{site}.csv", _patients(rng.normal(age, spread, count), rng))
    public = _patients(rng.uniform(2, 92, PUBLIC_ROWS), rng)
    _write(folder / "public.csv", {name: public[name] for name in public if name != OUTCOME})
    _write(folder / "test.csv", _patients(rng.uniform(2, 92, TEST_ROWS), rng))


def _patients(ages: np.ndarray, rng: np.random.Generator) -> dict[str, np.ndarray]:
    age, count = ages.clip(1, 100).round(), len(ages)
    adult = 1 / (1 + np.exp(-(age - 16) / 3))
    bmi = rng.normal(17 + 10 * adult, 2 + 2.5 * adult).clip(12, 50)
    male, smoker = rng.random(count) < 0.5, rng.random(count) < 0.25 * (age > 17)
    stiffening = 26 / (1 + np.exp(-(age - 60) / 7))
    mean = 98 + 14 * adult + stiffening + 0.9 * (bmi - 22) * adult + 6 * male * adult + 5 * smoker
    return {
        "age": age.astype(int),
        "sex": np.where(male, "male", "female"),
        "bmi": np.where(rng.random(count) < 0.03, "", bmi.round(1).astype(str)),
        "smoker": np.where(smoker, "yes", "no"),
        "pulse": rng.normal(92 - 20 * adult, 10).round().astype(int),
        OUTCOME: rng.normal(mean, 8).clip(*RANGE).round().astype(int),
    }


def _write(path: Path, columns: dict[str, np.ndarray]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
