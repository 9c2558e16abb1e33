"""The files that docs/privacy.md tells an auditor to read."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def audited():
    section = (ROOT / "docs/privacy.md").read_text("utf-8").split("## Which files to audit")[1]
    rows = [re.findall(r"`(.+?)`", cell) for cell in re.findall(r"^\| (`.+?) \|", section, re.M)]
    return {(ROOT / row[0]).with_name(Path(name).name) for row in rows for name in row}


def test_they_have_under_two_thousand_lines():
    assert sum(len(path.read_text("utf-8").splitlines()) for path in audited()) < 2000


def test_they_hold_the_mechanism_and_all_that_reads_rows_or_sends_an_answer():
    mechanism = set((ROOT / "fedss/privacy").glob("[a-z]*.py"))
    uses = re.compile(r"AggregatorStub|add_noise|write_snapshot|\.sums\(|INSERT INTO")
    site = (ROOT / "client/fedss_client/site").glob("*.py")
    deciding = {path for path in site if uses.search(path.read_text("utf-8"))}
    assert len(mechanism) >= 5 and len(deciding) >= 4
    assert mechanism | deciding <= audited()
