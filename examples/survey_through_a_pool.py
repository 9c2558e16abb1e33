"""Pool two waves of a synthetic survey on the aggregator, and fit their grouped answers there.

    fedss serve hub --modules-only &
    fedss invite hub --analyst unit
    python survey_through_a_pool.py hub/invites/unit.invite

Running it again adds nothing twice, and gets the same fit back at once.
"""

import sys

import numpy as np

import fedss

ANSWERS = {0: "never", 1: "1-2", 3: "3-5", 6: "6-9", 10: "10+"}


def wave(seed, size=1500):
    """How often did you drink last month? The rate rises by 20% a year of age."""
    rng = np.random.default_rng(seed)
    age, sex = rng.integers(13, 19, size), rng.choice(["female", "male"], size)
    drinks = rng.poisson(2.5 * 1.2 ** (age - 15) * np.where(sex == "male", 1.3, 1))
    drinks[rng.random(size) < 0.4] = 0  # those who never do
    groups = np.searchsorted(list(ANSWERS), drinks, side="right") - 1
    return {"age": age, "sex": sex, "drinks": np.array(list(ANSWERS.values()))[groups]}


def main(invite):
    with fedss.Analyst(invite) as analyst:
        for year in (2025, 2026):
            # A path, or a pandas or Polars frame, would do as well as this dict of columns.
            reply = analyst.add("youth-survey", wave(year), not_private=True, key=str(year))
            print(f"{year}: {'added' if reply['added'] else 'there already'}")
        fitted = analyst.fit(
            "counts", "youth-survey", formula="drinks ~ age + sex", family="zip", zero="1"
        )
    print(fitted.text)

    expected = fedss.predict(fitted.model, {"age": [14, 17], "sex": ["female", "female"]})
    print(f"Expected drinks a month for girls: {expected[0]:.2f} at 14, {expected[1]:.2f} at 17")


if __name__ == "__main__":
    main(sys.argv[1])
