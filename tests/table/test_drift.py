"""The comparison with the public rows."""

from dataclasses import replace

import numpy as np

from benchmarks.table import CASES, compared
from fedss.reports.blocks import Paragraph, Table
from fedss.reports.table import part_blocks

POPULATION = CASES["flchain"].population()


def sentence(answer, results):
    content = {name: getattr(answer, name) for name in ("people", "rows", "notes", "details")}
    blocks = part_blocks(content, results)
    assert "Public rows (n = " in blocks[0].header[-1] and isinstance(blocks[0], Table)
    return next(block.text for block in blocks if isinstance(block, Paragraph))


def test_public_rows_from_the_same_population_seldom_raise_an_alarm():
    rng = np.random.default_rng(0)
    said = [sentence(*compared(POPULATION, rng, public=100)) for _ in range(20)]
    assert sum("differ clearly" in text for text in said) <= 2


def test_older_public_rows_raise_one():
    def older(study):
        return replace(study, public=study.public + 5 * (np.arange(study.public.shape[1]) == 0))

    said = sentence(*compared(POPULATION, np.random.default_rng(0), public=300, change=older))
    assert said == "The cohort and the public rows differ clearly in “age”."
