import re
import sys
from pathlib import Path

import pytest

from tests.federation import Processes, finished, free_address

SCRIPT = Path(__file__).parents[2] / "examples" / "survey_across_offices.py"


def test_the_survey_example_recovers_its_synthetic_population(tmp_path):
    with Processes(tmp_path) as processes:
        given = "survey", "--address", free_address()
        said = finished(processes.start(*given, launcher=[sys.executable, SCRIPT]))
    share, total = re.search(r"Online: ([\d.]+)%.* about ([\d,]+) people", said).groups()
    # Unweighted, it would be 70%.
    assert float(share) == pytest.approx(0.8 * 90 + 0.2 * 50, abs=3)
    assert int(total.replace(",", "")) == pytest.approx(0.82 * 12_000 * 200, rel=0.06)
    assert "differ clearly in “internet” and “trust”" in " ".join(said.split())
    assert (tmp_path / "survey" / "study" / "answers" / "by-area.csv").exists()
